"""Support vector machines as convex programs: exact, certified and fast.

`__init__.pyi` lists the public names. Each is imported when it is first used, so `import svmqp`
itself loads nothing heavy.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
