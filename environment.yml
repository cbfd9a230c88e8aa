# conda env create -f environment.yml && conda activate rcrc-keras
name: rcrc-keras
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  # Box2D builds from source.
  - swig
  - cxx-compiler
  - pip:
      - -c constraints.txt
      - -e .
