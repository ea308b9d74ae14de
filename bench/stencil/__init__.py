"""treadle.stencil, beside pystencils."""
