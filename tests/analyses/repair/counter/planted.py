"""Photos of squares at known places, which even a tiny random encoder lets a counter find."""

import json
import random

from PIL import Image, ImageDraw

COLORS = {"berry": (220, 30, 30), "leaf": (20, 200, 60)}


def planted(size, objects, side):
    """`objects` are (class, x, y) with the centre in pixels."""
    image = Image.new("RGB", size, (110, 110, 120))
    for name, x, y in objects:
        ImageDraw.Draw(image).rectangle((x - side / 2, y - side / 2, x + side / 2 - 1, y + side / 2 - 1), COLORS[name])
    return image


def scattered(rng, size, side, most):
    """Objects on a coarse grid, a little off their cells' middles, up to the very border."""
    pitch = 2 * side
    cells = [(x, y) for x in range(size[0] // pitch) for y in range(size[1] // pitch)]
    objects = []
    for x, y in rng.sample(cells, rng.randint(1, most)):
        place = [pitch * index + side + rng.randint(-side // 2, side // 2) for index in (x, y)]
        if all(max(abs(place[0] - other[1]), abs(place[1] - other[2])) > 1.5 * side for other in objects):
            objects.append((rng.choice(list(COLORS)), *place))
    return objects


def photo_folder(folder, n_photos, size=(96, 64), side=8, most=12, seed=0):
    """With COCO labels. Returns each file's objects."""
    folder.mkdir(parents=True)
    rng, names = random.Random(seed), list(COLORS)
    by_file = {f"{index}.png": scattered(rng, size, side, most) for index in range(n_photos)}
    images, annotations = [], []
    for index, (file, objects) in enumerate(by_file.items()):
        planted(size, objects, side).save(folder / file)
        images.append({"id": index, "file_name": file, "width": size[0], "height": size[1]})
        for name, x, y in objects:
            box = [x - side / 2, y - side / 2, side, side]
            annotations.append(
                {"id": len(annotations), "image_id": index, "category_id": names.index(name), "bbox": box}
            )
    categories = [{"id": index, "name": name} for index, name in enumerate(names)]
    (folder / "labels.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    return by_file
