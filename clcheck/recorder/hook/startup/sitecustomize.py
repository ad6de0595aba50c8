"""Python imports this as it starts. It waits for pyopencl, and otherwise leaves no trace."""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_clcheck_hook"


def _install(module):  # type: ignore[no-untyped-def]
    package = sys.modules.setdefault(_PACKAGE, type(sys)(_PACKAGE))
    package.__path__ = [os.path.dirname(_FOLDER)]
    __import__(_PACKAGE + ".install", fromlist=["install"]).install(module)


class _AfterImport:
    """A finder that lets the others find a module, and calls `_install` once it has run."""

    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name not in ("pyopencl", "pyopencl.array"):
            return None
        others = (f for f in sys.meta_path if hasattr(f, "find_spec") and f is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            run = spec.loader.exec_module  # type: ignore[union-attr]

            def run_and_install(module):  # type: ignore[no-untyped-def]
                run(module)
                if module.__name__ == name:  # one loader may serve many modules
                    _install(module)  # type: ignore[no-untyped-call]

            spec.loader.exec_module = run_and_install  # type: ignore[method-assign,union-attr]
        return spec


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    sys.meta_path.insert(0, _AfterImport())
    # The system or the project may have a `sitecustomize` too, which this one has hidden.
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, _this)
