# The models and public benchmarks that a study can name. Your config file can add entries, or change keys of these.
catalog:
  smolvlm-500m:
    checkpoint: HuggingFaceTB/SmolVLM-500M-Instruct
    processor: {do_image_splitting: false}
    billions: 0.5
  smolvlm-256m:
    checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
    processor: {do_image_splitting: false}
    billions: 0.3
  siglip-base:
    checkpoint: google/siglip-base-patch16-224
    kind: dual-encoder
    billions: 0.2

  # The counting paper's models, as its authors ran them. Learning rates are its Table S2.
  clip:
    checkpoint: openai/clip-vit-large-patch14-336
    kind: dual-encoder
    dtype: float32
    billions: 0.4
    published: CLIP
  coca:
    checkpoint: laion/mscoco_finetuned_CoCa-ViT-L-14-laion2B-s13B-b90k
    kind: dual-encoder
    library: open_clip
    architecture: coca_ViT-L-14
    dtype: float32
    billions: 0.6
    published: CoCa
  internvl3:
    checkpoint: OpenGVLab/InternVL3-8B-hf
    processor: {crop_to_patches: true}
    learning_rates: {scenes: 0.001, photos: 0.0001}
    billions: 8
    published: InternVL3
  llava-interleave:
    checkpoint: llava-hf/llava-interleave-qwen-7b-dpo-hf
    text_first: true
    learning_rates: {scenes: 0.001, photos: 0.00001}
    billions: 8
    published: LLaVA-Interleave
  llava-onevision:
    checkpoint: llava-hf/llava-onevision-qwen2-7b-ov-hf
    text_first: true
    learning_rates: {scenes: 0.01, photos: 0.00001}
    billions: 8
    published: LLaVA-OneVision
  paligemma2:
    checkpoint: google/paligemma2-10b-mix-448
    template: "<image> answer en {text}"
    learning_rates: {scenes: 0.01, photos: 0.0001}
    billions: 10
    published: PaliGemma 2
  qwen2-vl:
    checkpoint: Qwen/Qwen2-VL-7B-Instruct
    processor: {min_pixels: 78400, max_pixels: 1806336}
    learning_rates: {scenes: 0.001, photos: 0.00001}
    billions: 8
    published: Qwen2-VL

  # The quantifier paper's other families. Which checkpoints its authors used is not known.
  blip2:
    checkpoint: Salesforce/blip2-opt-6.7b
    template: "Question: {text} Answer: {answer}\n"
    billions: 8
    published: BLIP-2
  instructblip:
    checkpoint: Salesforce/instructblip-vicuna-7b
    template: "{text} {answer}"
    billions: 8
    published: InstructBLIP
  llava-next:
    checkpoint: llava-hf/llava-v1.6-mistral-7b-hf
    billions: 8
    published: LLaVA-NeXT
  molmo:
    checkpoint: allenai/Molmo-7B-D-0924
    library: molmo
    trust_remote_code: true
    billions: 8
    published: Molmo

  # Later families. Where a model's own limit is higher, an image is capped at the tokens that qwen2-vl allows it.
  gemma3:
    checkpoint: google/gemma-3-4b-it
    billions: 4.3
  internvl3.5:
    checkpoint: OpenGVLab/InternVL3_5-8B-HF
    processor: {crop_to_patches: true}
    billions: 8.5
  llava-onevision-1.5:
    checkpoint: Deep-VLM/LLaVA-OneVision-1.5-4B-Instruct-hf
    processor: {max_pixels: 1806336}
    billions: 4.7
  qwen2.5-vl:
    checkpoint: Qwen/Qwen2.5-VL-7B-Instruct
    processor: {max_pixels: 1806336}
    billions: 8.3
  qwen3-vl:
    checkpoint: Qwen/Qwen3-VL-8B-Instruct
    processor: {max_pixels: 2359296}
    billions: 8.8
  qwen3.5:
    checkpoint: Qwen/Qwen3.5-9B
    processor: {max_pixels: 2359296}
    template_options: {enable_thinking: false}
    billions: 9.4
  smolvlm2-500m:
    checkpoint: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
    processor: {do_image_splitting: false}
    billions: 0.5

benchmarks:
  # Balanced Pixmo-Count, as the counting paper's authors drew it.
  bpc:
    reader: pixmo-count
    source: https://huggingface.co/datasets/allenai/pixmo-count/resolve/ebf51cf70e45d12374e64d475862e4f8d21d31d0
    size: 3960
    largest_count: 9
    trains: true
    seed: 42
    max_loss: 0.25
  countbenchqa:
    reader: countbenchqa
    source: https://huggingface.co/datasets/vikhyatk/CountBenchQA/resolve/76d600309e9d6147bd3713b4cd431518ac1206c8
    size: 491
    largest_count: 10

  # Each of these is one official split with all its questions. `countlens evaluate MODEL NAME` scores it.
  countqa:
    title: CountQA
    reader: table
    source: https://huggingface.co/datasets/Jayant-Sravan/CountQA/resolve/f92cc6fe46542c61e2916e3d2ae9a911e2216b1a
    files: ["data/{split}-*-of-00013.parquet", "data/{split}-*.parquet"]
    columns: {question: questions, count: answers}
    split_sizes: {test: 1528}
    prompt: "{question} Answer with a single number."
    metrics: [accuracy, within_5, within_10]
    remark: The questions are CountQA's own, but the instruction after them is not its authors'.
  fsc147:
    title: FSC-147
    reader: fsc147
    source: https://huggingface.co/datasets/isentropic/FSC147/resolve/3e420cb6537e803dd6d4516623ce82a79c0317b8
    fallback: https://raw.githubusercontent.com/cvlab-stonybrook/LearningToCountEverything/master/data
    split_sizes: {train: 3659, validation: 1286, test: 1190}
    prompt: "{question} Answer with only an integer."
    metrics: [mae, rmse]
    remark: FSC-147 has no official prompt. Many published counters get three example boxes, and this model only the class's name.
  pixmo-count:
    title: Pixmo-Count
    reader: table
    source: https://huggingface.co/datasets/allenai/pixmo-count/resolve/ebf51cf70e45d12374e64d475862e4f8d21d31d0
    split_sizes: {train: 36916, validation: 540, test: 540}
    max_loss: 0.25
    prompt: "{question}\nAnswer with a single number."
    metrics: [accuracy]
    remark: Pixmo-Count ships no questions, and published figures differ in their wording.
  tallyqa:
    title: TallyQA
    reader: table
    source: hf://datasets/vikhyatk/tallyqa-test
    files: ["data/{split}-*.parquet", "{split}.json"]
    columns: {count: answer}
    split_sizes: {test: 38589}
    subsets: {columns: [is_simple, issimple], names: {"true": simple, "false": complex, "1": simple, "0": complex}}
    prompt: "{question} Answer the question using a single number."
    metrics: [accuracy]
    remark: Many published figures are of models that were tuned on TallyQA's train split.

  # For a counter, which learns from points. It knows only the classes that it learned, and FSC-147's test split has
  # others, so it is tested on photos that are held out from the train split.
  fsc147-train:
    title: FSC-147
    reader: fsc147
    source: https://huggingface.co/datasets/isentropic/FSC147/resolve/3e420cb6537e803dd6d4516623ce82a79c0317b8
    fallback: https://raw.githubusercontent.com/cvlab-stonybrook/LearningToCountEverything/master/data
    split: train
    size: 3659
    most_labels: 10
    hold_out: true
    trains: true
    prompt: "{question} Answer with only an integer."
    metrics: [mae, rmse]
