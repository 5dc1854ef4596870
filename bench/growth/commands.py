"""The cases for the `fastread` command."""

import os
from pathlib import Path

import numpy as np

from bench.growth.case import BOTH, case, command
from bench.growth.inputs import photos, picture, repeated, rows, shards, wide


def photo_list(count: int) -> str:
    paths = sorted(Path(photos(count)).glob("*/*"))
    Path("list.csv").write_text("".join(f"{path},{path.parent.name}\n" for path in paths))
    return "list.csv"


def large_records(count: int) -> str:
    return repeated(f"large-{count}.gz", ({"x": np.zeros(250_000, "f"), "image": picture()}, count))


def broken_links(count: int) -> str:
    os.makedirs(folder := f"links-{count}")
    for number in range(count):
        os.symlink("gone" if number % 2 else f"../{rows(4)}", f"{folder}/{number}.tfrecord")
    return folder


def add_command_cases() -> None:
    case("fastread inspect", 500, "files", shards, command("inspect {}"))
    case("fastread inspect, wide", 500, "features", wide, command("inspect {}"))
    case(
        "fastread inspect, 1 MB each", 4, "records", large_records, command("inspect {}"), "memory"
    )
    case("fastread head", 50_000, "rows", rows, command("head {}"), BOTH)
    case(
        "fastread head -n",
        500,
        "rows",
        int,
        lambda n: command(f"head {{}} -n {n}")(rows(n)),
        "memory",
    )
    case("fastread count", 500, "files", shards, command("count {}"))
    case("fastread verify", 50_000, "rows", rows, command("verify {}"), "memory")
    case("fastread verify, 1 MB each", 50, "records", large_records, command("verify {}"), "memory")
    case(
        "fastread verify --images, 1 MB each",
        50,
        "records",
        large_records,
        command("verify {} --images"),
        "memory",
    )
    case(
        "fastread verify --repair, 1 MB each",
        10,
        "records",
        large_records,
        command("verify {} --repair {out}"),
        "memory",
    )
    case(
        "fastread verify --repair",
        2000,
        "rows",
        rows,
        command("verify {} --repair {out}"),
        "memory",
    )
    case("fastread verify, half broken links", 200, "files", broken_links, command("verify {}", 1))
    case("fastread verify, a folder", 1000, "images", photos, command("verify {}"))
    case("fastread preview", 1000, "images", photos, command("preview {} --size 32"))
    case("fastread pack", 1000, "images", photos, command("pack {} {out}"))
    case("fastread pack, a list", 1000, "images", photo_list, command("pack {} {out}"))
    case(
        "fastread bench", 500, "files", shards, command("bench {} --no-tf --seconds 0.05 --size 8")
    )
