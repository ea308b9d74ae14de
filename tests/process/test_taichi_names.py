"""Each public name and option of Taichi's is in treadle, or is refused by name."""

import functools
import inspect
import itertools
import warnings

import pytest

import treadle

with warnings.catch_warnings(action="ignore"):
    taichi = pytest.importorskip("taichi")

pytestmark = [pytest.mark.cpu_only, pytest.mark.slow]

OWNERS = """
    ti ti.ad ti.algorithms ti.graph ti.linalg ti.math ti.profiler ti.simt ti.tools ti.types ti.ui
    ti.types.quant ti.f32 ti.math.vec2 ti.math.mat2 ti.types.struct(a=float) ti.types.ndarray()
    ti.field(float,3) ti.Vector.field(2,float,3) ti.Struct.field({'a':float},3) ti.ndarray(float,3)
    ti.Vector.ndarray(2,float,3) ti.Matrix.ndarray(2,2,float,3) ti.Vector([1,2,3,4]) ti.Matrix
    ti.Struct(a=1) ti.root ti.root.dense(ti.i,2) ti.FieldsBuilder() ti.ndrange(3) ti.cfg
    ti.GUI(show_gui=False) ti.tools.VideoManager ti.tools.PLYWriter
""".split()

# No underscore marks these, but only Taichi's compiler uses them, and its manual has none of them.
INTERNALS = """
    acc_dimensions arr check_matched cook_image from_kernel_struct_ret from_taichi_object get_ptr
    get_bool_environ get_type host_accessor host_accessors is_host_access print_header ptr
    ptr_removed sanity_check set_argpack_struct_args set_kernel_struct_args tensor_type vars
    EventFilter canvas core fast_gui filled_with_scalar layout
""".split()
INTERNALS_OF = {
    "ti.linalg": ["TaichiRuntimeError", "TaichiTypeError", "sqrt", "ti"],
    "ti.f32": ["element_type", "shape"],
    "ti.types.struct(a=float)": ["dtype"],
}
# A vector answers to these, but its class does not list them.
SWIZZLES = {
    "".join(letters)
    for alphabet, count in itertools.product(("xyzw", "rgba", "stpq"), (1, 2, 3, 4))
    for letters in itertools.product(alphabet, repeat=count)
}


@pytest.fixture(scope="module", autouse=True)
def started():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TI_SKIP_VERSION_CHECK", "ON")  # Or it would ask a server for its latest.
        taichi.init(taichi.cpu, offline_cache=False)


def is_answered(get):
    try:
        get()
    except NotImplementedError as error:
        return "is not supported" in str(error)
    except AttributeError:
        return False
    return True


@pytest.mark.parametrize("owner", OWNERS)
def test_names(owner):
    theirs = eval(owner, {"ti": taichi})
    names = {name for name in dir(theirs) if not name.startswith("_")}
    names -= {*INTERNALS, *INTERNALS_OF.get(owner, ())}
    if inspect.isclass(theirs):
        names -= SWIZZLES
    if inspect.ismodule(theirs) and not hasattr(theirs, "__path__"):  # Leave out its imports.
        names = {
            name for name in names if inspect.getmodule(getattr(theirs, name)) is theirs
        } or names
    ours = functools.cache(lambda: eval(owner, {"ti": treadle}))
    assert names
    assert not " ".join(
        name for name in sorted(names) if not is_answered(lambda n=name: getattr(ours(), n))
    )


def test_init_takes_every_option():
    names = {name for name in dir(taichi.cfg) if not name.startswith("_")}
    names -= {
        "arch",
        "default_fp",
        "default_ip",
        "default_up",
    }  # The last is no option there either.
    options = {name: getattr(taichi.cfg, name) for name in names}
    options.update(vars(taichi.lang.misc._SpecialConfig()))
    for name, parameter in inspect.signature(taichi.init).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            options[name] = parameter.default
    treadle.init(**options)
    assert treadle.cfg.max_block_dim == taichi.cfg.max_block_dim
