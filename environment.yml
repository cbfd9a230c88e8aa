# conda env create -f environment.yml && conda activate rcrc-keras
name: rcrc-keras
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -c constraints.txt
      - -e .
