"""Adds to a wheel the libraries that it needs, with their licences."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def licences_of(library: Path) -> tuple[str, list[Path]]:
    """Returns the system package that a library is from, and its licence files."""
    if shutil.which("dpkg"):
        package = output_of("dpkg", "--search", f"*/{library.name}").split(":")[0]
        notice = Path("/usr/share/doc", package, "copyright")
        # Debian's notices point to one copy of each common licence.
        named = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()))
        return package, [notice, *filter(Path.is_file, map(Path, sorted(named)))]
    package = output_of("rpm", "--query", "--file", "--queryformat=%{NAME}", library)
    return package, list(map(Path, output_of("rpm", "--query", "--licensefiles", package).split()))


def add_licences(unpacked: Path) -> None:
    system = [
        Path(path).resolve() for path in re.findall(r"=> (\S+)", output_of("/sbin/ldconfig", "-p"))
    ]
    by_name = {path.name: path for path in system}
    (folder,) = unpacked.glob("*.dist-info/licenses")
    for bundled in unpacked.glob("*.libs/*"):
        name = re.sub(r"-[0-9a-f]{8}\.", ".", bundled.name)  # auditwheel puts a hash in.
        package, files = licences_of(by_name[name]) if name in by_name else ("", [])
        if not files:
            raise SystemExit(f"no licence was found for {name}; build against the system's package")
        (folder / package).mkdir(exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / package / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path, help="where the result goes")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        output_of("auditwheel", "repair", "--wheel-dir", scratch, args.wheel)
        output_of("wheel", "unpack", "--dest", scratch, *Path(scratch).glob("*.whl"))
        (unpacked,) = filter(Path.is_dir, Path(scratch).iterdir())
        add_licences(unpacked)
        print(output_of("wheel", "pack", "--dest-dir", args.folder, unpacked), end="")


if __name__ == "__main__":
    main()
