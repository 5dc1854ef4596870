"""One rank under torchrun. It writes its batches, and its weights after training on them."""

import json
import os
import sys
from pathlib import Path

import accelerate
import pytest
import torch

import fastread as fr

torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
found = {}
for name, window in (("indexed", None), ("streamed", 6)):
    source = fr.tfrecords(sys.argv[1], fr.Int64(key="n"))
    dataset = fr.torch.dataset(fr.Loader(source, 4, shuffle=True, window=window, shard="auto"))
    found[name] = [{"batches": []} for _ in range(2)]
    for epoch in found[name]:
        for batch in dataset:
            optimizer.zero_grad()
            model(batch[:, None].float()).square().mean().backward()
            optimizer.step()
            epoch["batches"].append(batch.tolist())


def refusal(rows=source, **options):
    try:
        next(iter(fr.Loader(rows, 4, shuffle=True, **options)))
    except ValueError as error:
        return str(error)


assert "shard='auto'" in refusal()
assert "same seed" in refusal(shard="auto", seed=torch.distributed.get_rank())
assert "another order" in refusal(source.take([torch.distributed.get_rank(), 9]), shard="auto")
assert refusal(shard=(0, 1)) is refusal(shard="auto", seed=5) is None
own = source.take(lambda *_: [torch.distributed.get_rank(), 9])
assert "other indices for epoch 0" in refusal(own, shard="auto")
drawn = source.take(lambda _, rng: rng.permutation(9))
assert refusal(own, shard=(0, 1)) is refusal(drawn, shard="auto") is None

# Accelerate splits whatever it is given among the ranks, in one of two ways.
for dispatch in (True, False):
    settings = accelerate.DataLoaderConfiguration(dispatch_batches=dispatch)
    accelerator = accelerate.Accelerator(cpu=True, dataloader_config=settings)
    with pytest.raises(ValueError, match="get_train_dataloader"):
        list(accelerator.prepare(torch.utils.data.DataLoader(dataset)))
result = {"forms": found, "weight": model.module.weight.item(), "state": dataset.state_dict()}
Path(sys.argv[2], f"rank-{torch.distributed.get_rank()}").write_text(json.dumps(result))
torch.distributed.destroy_process_group()
# Gloo's threads outlive that call, and may still want the GIL to free the last all-reduce. If the
# interpreter has begun to exit by then, PyTorch aborts, with or without fastread.
os._exit(0)
