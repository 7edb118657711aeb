# The original Molmo, whose remote code needs an older transformers. Not yet run with real weights.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - accelerate==1.3.0
      - einops==0.8.1
      - filelock==4.7.0
      - h5py==3.16.0
      - huggingface_hub==0.29.3
      - numpy==2.4.6
      - pandas==3.0.6
      - pillow==12.3.0
      - pyarrow==25.0.0
      - pydantic==2.14.4
      - safetensors==0.8.0
      - scipy==1.17.1
      - tokenizers==0.21.0
      - torch==2.14.1
      - torchvision==0.29.1
      - tqdm==4.70.1
      - transformers==4.48.3
