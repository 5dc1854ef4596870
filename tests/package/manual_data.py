"""The files and variables that the manual's examples expect their reader to have.

`for_PAGE` makes that page's files in the current folder, and returns its variables. It gets an
ExitStack for what must be undone.
"""

import contextlib
import json
import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest import mock

import cocos
import numpy as np
from pictures import encoded, picture
from processes import free_port
from support import example, write
from tars import tar_of

import fastread as fr

PHOTO = encoded(picture(80, 60), "JPEG")


@contextlib.contextmanager
def readers_data(page):
    """Every page has the folder `pets` and the file `train.tfrecord`."""
    save({f"pets/{('cat', 'dog')[n % 2]}/{n}.jpg": PHOTO for n in range(16)})
    with fr.Writer("train.tfrecord") as writer:
        for n in range(1000):
            writer.write({"image": bytes([n % 256] * 64), "label": n % 10})
    with contextlib.ExitStack() as cleanup:
        prepare = globals().get(f"for_{page.replace('-', '_')}")
        yield (prepare and prepare(cleanup)) or {}


def save(files):
    cocos.save_files(Path(), files)


def write_one(path, **values):
    Path(path).parent.mkdir(exist_ok=True)
    write(Path(path), [example(**values)])


def serve_this_folder(cleanup):
    handler = partial(SimpleHTTPRequestHandler, directory=os.getcwd())
    server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    Thread(target=server.serve_forever, args=(0.01,)).start()
    cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def for_annotations(_):
    mask = encoded(picture(80, 60).convert("L"), "PNG")
    save({"images/1.jpg": PHOTO, "masks/1.png": mask})
    box = {"image/object/bbox": [0.1, 0.1, 0.5, 0.5], "image/object/class/label": 3}
    write_one("coco/train-0", **{"image/encoded": PHOTO, **box})
    write_one("poses-0", **{"image/encoded": PHOTO, "points": [9.0] * 34})


def for_array_records(_):
    from array_record.python.array_record_module import ArrayRecordWriter

    Path("c4").mkdir()
    writer = ArrayRecordWriter("c4/train-0")
    writer.write(example(tokens=[5, 6]))
    writer.close()


def for_coco(_):
    dataset = cocos.document(4)
    text = json.dumps(dataset).encode()
    save({"annotations/instances_train2017.json": text, "instances.json": text})
    for folder in ("train2017", "images"):
        cocos.save_files(Path(folder), cocos.image_files(dataset))
    return {"model": lambda images, targets: {"loss": images[0].sum() + targets[0]["boxes"].sum()}}


def for_collate(_):
    import tokenizers
    import transformers

    save({f"{n}.jpg": encoded(picture(40 + n, 30), "JPEG") for n in range(4)})
    save({"captions.csv": b"file,caption\n0.jpg,a dog\n1.jpg,a dog and a dog\n"})
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "dog": 1}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
    return {"tokenizer": tokenizer}


def for_distributed(cleanup):
    import torch

    job = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1"}
    cleanup.enter_context(mock.patch.dict(os.environ, job, MASTER_PORT=str(free_port())))
    cleanup.callback(torch.distributed.destroy_process_group)
    return {"source": fr.tfrecords("train.tfrecord", fr.Index())}


def for_files(_):
    save(dict.fromkeys(["train/cat/1.jpg", "train/dog/1.jpg", "val/dog/2.jpg"], PHOTO))


def for_images(_):
    for folder, side in {"low": 50, "high": 200}.items():
        save({f"{folder}/1.png": encoded(picture(side, side), "PNG")})


def for_keras(_):
    import keras

    model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    model.optimizer.build(model.trainable_variables)
    model.optimizer.iterations.assign(89 * 4)  # One epoch is left.
    model.save("checkpoint.keras")
    features = (fr.Raw("uint8", (64,), key="image", std=255), fr.Int64(key="label"))
    return {"source": fr.tfrecords("train.tfrecord", features)}


def for_mixup(_):
    return {"model": lambda images: images.mean((2, 3))[:, :2]}


def for_network(cleanup):
    save({"urls.txt": f"{serve_this_folder(cleanup)}/pets/cat/0.jpg\n".encode()})


def for_paths(_):
    write_one("data/train-0", label=1)


def for_secrets(cleanup):
    return {"token": "letmein", "urls": [f"{serve_this_folder(cleanup)}/train.tfrecord"]}


def for_tensorflow(_):
    import tensorflow as tf

    return {"strategy": tf.distribute.get_strategy()}


def for_tfds(_):
    from tfds_folders import F, prepare

    pixels = np.zeros((8, 8, 3), np.uint8)
    features = {"image": F.Image(), "label": F.ClassLabel(names=["tench", "goldfish"])}
    rows = [{"image": pixels, "label": 1}] * 10
    prepare(Path("tensorflow_datasets/imagenet2012/5.1.0").absolute(), features, train=[rows])
    steps = F.Dataset({"observation": {"image": F.Image()}, "action": np.float32})
    episode = {"steps": [{"observation": {"image": pixels}, "action": 0.5}] * 8}
    prepare(Path("bridge").absolute(), {"steps": steps}, train=[[episode]])


def for_webdataset(_):
    shard = tar_of({"1.jpg": PHOTO, "1.cls": b"3"})
    save({f"imagenet/train-{n:04}.tar": shard for n in range(128)})
