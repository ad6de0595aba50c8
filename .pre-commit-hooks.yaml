# pre-commit has no file type for OpenCL, so these go by name. Headers, host files and the
# configuration are passed too: `--changed` checks whichever programs they are part of, if any.
- id: clcheck
  name: clcheck
  description: Check OpenCL C kernels, with no driver.
  entry: clcheck lint --changed
  language: python
  files: &files '(?i)\.(cl|clh|opencl|ocl|h|hh|hpp|hxx|inc|inl|c|cc|cpp|cxx|m|mm|py|pyw|ipynb|rs|java|cs|go)$|(^|/)(\.?clcheck\.toml|pyproject\.toml|clcheck-baseline\.json)$'
  require_serial: true

- id: clcheck-build
  name: clcheck build
  description: Build OpenCL C kernels on every device of this machine.
  entry: clcheck build --changed
  language: python
  files: *files
  require_serial: true
