"""Print an exported model's answers to a dataset's closed questions, using no part of countlens.

python plain_transformers.py MODEL_FOLDER DATASET.parquet ANSWERS.parquet
"""

import io
import json
import sys

import pandas as pd
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

folder, dataset, asked = sys.argv[1:]
model, processor = AutoModelForImageTextToText.from_pretrained(folder), AutoProcessor.from_pretrained(folder)
images = pd.read_parquet(dataset).set_index("id")["image"]
answers = {}
for row in pd.read_parquet(asked).query("prompt == 'closed'").itertuples():
    image = Image.open(io.BytesIO(images[row.id]["bytes"])).convert("RGB")
    turn = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": row.question}]}]
    inputs = processor.apply_chat_template(
        turn, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    tokens = model.generate(**inputs, max_new_tokens=5, do_sample=False, repetition_penalty=1.0)
    answers[row.id] = processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
assert "countlens" not in sys.modules
print(json.dumps(answers))
