"""Runs Hugging Face's Trainer, kills it, and resumes it. It prints what each life gives, as JSON.

The model's buffers hold the rows that it has trained on, so a checkpoint holds them too.
"""

import json
import os
import sys
import tempfile

import torch
import torch._dynamo  # Each child would import this.
from lives import die, in_child
from transformers import PrinterCallback, Trainer, TrainingArguments

import fastread as fr


class Recorder(torch.nn.Module):
    def __init__(self, batches_left):
        super().__init__()
        self.weight, self.batches_left = torch.nn.Parameter(torch.ones(())), batches_left
        self.register_buffer("rows", torch.full((200,), -1))

    def forward(self, n):
        if self.batches_left == 0:
            die()
        self.batches_left -= 1
        count = int((self.rows >= 0).sum())
        self.rows[count : count + len(n)] = n
        return {"loss": (self.weight * n).mean()}


def train(case, folder, kill_after=-1):
    source = fr.tfrecords(sys.argv[1], {"n": fr.Int64()})
    dataset = fr.torch.dataset(fr.Loader(source, 4, shuffle=True, **case.get("loader", {})))
    given = {"num_train_epochs": 4, "save_steps": 2, **case.get("arguments", {})}
    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True}
    arguments = TrainingArguments(folder, per_device_train_batch_size=1, **quiet, **given)
    collator = None if case["way"] == "stacked" else lambda one: one[0]
    trainer = Trainer(Recorder(kill_after), arguments, collator, dataset)
    trainer.remove_callback(PrinterCallback)
    if case["way"] == "itself":
        trainer.get_train_dataloader = lambda: dataset
    elif case["way"] == "DataLoader":
        trainer.get_train_dataloader = lambda: torch.utils.data.DataLoader(dataset, batch_size=None)
    trainer.train(resume_from_checkpoint=bool(os.listdir(folder)))
    return [row for row in trainer.model.rows.tolist() if row >= 0]


def lives(case):
    with tempfile.TemporaryDirectory() as folder:
        return [in_child(train, case, folder, at) for at in [*case["kills"], -1]]


print(json.dumps([lives(case) for case in json.loads(sys.argv[2])]))
