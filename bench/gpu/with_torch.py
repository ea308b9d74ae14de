# mypy: ignore-errors
"""PyTorch, eagerly."""

import warnings

import torch

warnings.filterwarnings("ignore", "Sparse")
torch.cuda.init()


def upload(array):
    return torch.from_numpy(array).cuda()


def download(tensor):
    return tensor.cpu().numpy()


def wait(results):
    torch.cuda.synchronize()


def copy(x, out):
    return lambda: [out.copy_(x)]


def triad(a, x, y, out):
    return lambda: [torch.add(y, x, alpha=a, out=out)]


def axpy(a, x, y):
    return lambda: [y.add_(x, alpha=a)]


def activation(x, out):
    return lambda: [torch.where(x < 1, torch.nn.functional.elu(x), 0.5 * x + 0.5)]


def sum_3d(x):
    return lambda: [x.sum().item()]


def min_max_dot(x, y, out):
    return lambda: [torch.stack([*torch.aminmax(x), x @ y])]


def column_sums(x, out):
    return lambda: [x.sum(0)]


def row_sums(x, out):
    return lambda: [x.sum(1)]


def _matrix(indptr, indices, weights):
    rows = len(indptr) - 1
    return torch.sparse_csr_tensor(indptr, indices, weights, (rows, rows))


def csr_product(indptr, indices, weights, x, out):
    matrix = _matrix(indptr, indices, weights)
    return lambda: [matrix @ x]


def event_scatter(indptr, indices, weights, events, out):
    transposed = _matrix(indptr, indices, weights).t().to_sparse_csr()
    return lambda: [transposed @ events.float()]


def lif_layer(indptr, indices, weights, spikes, v, decay, v_next, fired):
    matrix = _matrix(indptr, indices, weights)

    def call():
        potential = torch.add(matrix @ spikes, v, alpha=decay)
        fires = potential >= 1
        return [potential.masked_fill_(fires, 0), fires.float()]

    return call
