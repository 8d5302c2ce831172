"""Fast, accurate spectral learning on graphs.

Names load on first use (see `__init__.pyi`), so that the command starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("nn")  # it needs PyTorch, which `import *` and `help` must not
__dir__ = __all__.copy
