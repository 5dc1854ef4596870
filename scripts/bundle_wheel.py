"""Adds to a wheel the libraries that it needs, with their licences."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def packages_of(libraries: list[Path]) -> dict[str, str]:
    """Returns the system package that each library is from, by the library's name."""
    if shutil.which("dpkg"):
        found = output_of("dpkg", "--search", *(f"*/{library.name}" for library in libraries))
        return {line.rpartition("/")[2]: line.split(":")[0] for line in found.splitlines()}
    query = ("rpm", "--query", "--file", "--queryformat=%{NAME}")
    return {library.name: output_of(*query, library) for library in libraries}


def licences_of(package: str) -> list[Path]:
    if shutil.which("dpkg"):
        notice = Path("/usr/share/doc", package, "copyright")
        # Debian's notices point to one copy of each common licence.
        named = set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()))
        return [notice, *filter(Path.is_file, map(Path, sorted(named)))]
    return list(map(Path, output_of("rpm", "--query", "--licensefiles", package).split()))


def add_licences(unpacked: Path) -> None:
    system = [
        Path(path).resolve() for path in re.findall(r"=> (\S+)", output_of("/sbin/ldconfig", "-p"))
    ]
    by_name = {path.name: path for path in system}
    (folder,) = unpacked.glob("*.dist-info/licenses")
    # auditwheel puts a hash in each name.
    names = [re.sub(r"-[0-9a-f]{8}\.", ".", bundled.name) for bundled in unpacked.glob("*.libs/*")]
    packages = packages_of([by_name[name] for name in names if name in by_name])
    # These are only headers, so they are compiled into the engine and have no library of their own.
    headers = (
        ["rapidjson-dev", "libmsgpack-cxx-dev", "libxxhash-dev"]
        if shutil.which("dpkg")
        else ["rapidjson-devel", "msgpack-devel", "xxhash-libs"]
    )
    packages |= {package: package for package in headers}
    for name in (*names, *headers):
        package = packages.get(name, "")
        files = licences_of(package) if package else []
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
        # It is unpacked again at once, so it is not compressed.
        output_of("auditwheel", "repair", "-z", "0", "--wheel-dir", scratch, args.wheel)
        output_of("wheel", "unpack", "--dest", scratch, *Path(scratch).glob("*.whl"))
        (unpacked,) = filter(Path.is_dir, Path(scratch).iterdir())
        add_licences(unpacked)
        print(output_of("wheel", "pack", "--dest-dir", args.folder, unpacked), end="")


if __name__ == "__main__":
    main()
