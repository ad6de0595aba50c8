name: clcheck
description: Check OpenCL C kernels, and annotate the lines at fault.
branding:
  icon: cpu
  color: green

inputs:
  args:
    description: The command and its options, quoted as in a shell.
    default: lint --format github
  src:
    description: The files and folders to check, quoted as in a shell.
    default: .
  version:
    description: A release to install from PyPI. By default, the action's own revision is used.
    default: ""
  extras:
    description: Extras to install. `pocl` adds a CPU driver, for `build`.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    # Inputs travel in variables, so that no shell ever reads them as code.
    - name: Install clcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        VERSION: ${{ inputs.version }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/clcheck"
        package="$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        if [ -n "$VERSION" ]; then package="clcheck${EXTRAS:+[$EXTRAS]}==$VERSION"; fi
        folder=bin
        if [ "$RUNNER_OS" = Windows ]; then folder=Scripts; fi
        "$RUNNER_TEMP/clcheck/$folder/python" -I -m pip install --quiet "$package"

    - name: Run clcheck
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        SRC: ${{ inputs.src }}
      run: |
        folder=bin
        if [ "$RUNNER_OS" = Windows ]; then folder=Scripts; fi
        "$RUNNER_TEMP/clcheck/$folder/python" -I -c '
        import os, shlex
        from clcheck.cli import main
        main(shlex.split(os.environ["ARGS"]) + shlex.split(os.environ["SRC"]), "clcheck")'
