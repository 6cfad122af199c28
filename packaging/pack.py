"""Packs built pmb binaries for release. It compiles nothing, and needs Python 3.11."""

import argparse
import base64
import hashlib
import io
import json
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
NAME: str = PACKAGE["name"]
VERSION: str = PACKAGE["version"]
# The name on PyPI and npm. On PyPI, `pmb` is another project.
DISTRIBUTION = "pmb-cli"
DOCUMENTS = ["README.md", "LICENSE"]

# The wheel's platform for each target. Those of macOS have the oldest version that Rust builds for.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": "manylinux_2_{glibc}_x86_64",
    "aarch64-unknown-linux-gnu": "manylinux_2_{glibc}_aarch64",
    "x86_64-apple-darwin": "macosx_10_12_x86_64",
    "aarch64-apple-darwin": "macosx_11_0_arm64",
}


def binstall_path(key: str, target: str) -> Path:
    """A template of the `cargo binstall` metadata, filled in."""
    template: str = PACKAGE["metadata"]["binstall"][key]
    values = {"repo": "", "name": NAME, "bin": NAME, "version": VERSION, "target": target}
    return Path(re.sub(r"{ (\w+) }", lambda found: values[found[1]], template))


def archive_name(target: str) -> str:
    return binstall_path("pkg-url", target).name


def pack_archive(binary: Path, target: str, out: Path) -> None:
    """The binary with its man pages and completions, where `cargo binstall` looks for it."""
    with tempfile.TemporaryDirectory() as scratch:
        pmb = scratch / binstall_path("bin-dir", target)
        folder = pmb.parent
        (folder / "completions").mkdir(parents=True)
        shutil.copy(binary, pmb)
        for name in DOCUMENTS:
            shutil.copy(ROOT / name, folder)
        subprocess.check_output([pmb, "man", "--out", folder / "man/man1"])
        for shell in ["bash", "zsh", "fish"]:
            script = subprocess.check_output([pmb, "completions", shell])
            (folder / f"completions/pmb.{shell}").write_bytes(script)
        with tarfile.open(out / archive_name(target), "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)


def wheel_version() -> str:
    """The version as Python spells it: 1.0.0-rc.1 is 1.0.0rc1."""
    found = re.fullmatch(r"([\d.]+)(?:-(a|b|rc)(?:lpha|eta)?\.?(\d+))?", VERSION)
    if found is None:
        raise SystemExit(
            f"a wheel cannot have the version {VERSION}; use -alpha.N, -beta.N or -rc.N"
        )
    return "".join(found.groups(""))


def wheel_tag(binary: bytes, target: str) -> str:
    """On Linux, the tag names the newest glibc that the binary asks for."""
    asked = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)(?=[\0.])", binary)]
    return "py3-none-" + PLATFORMS[target].format(glibc=max([17, *asked]))


def pack_wheel(binary: bytes, target: str, out: Path) -> None:
    """A wheel whose only script is the binary, so no Python starts when pmb does."""
    stem = f"{DISTRIBUTION.replace('-', '_')}-{wheel_version()}"
    tag = wheel_tag(binary, target)
    script, info = f"{stem}.data/scripts/{NAME}", f"{stem}.dist-info"
    metadata = (
        "Metadata-Version: 2.4\n"
        f"Name: {DISTRIBUTION}\n"
        f"Version: {wheel_version()}\n"
        f"Summary: {PACKAGE['description']}\n"
        f"License-Expression: {PACKAGE['license']}\n"
        "License-File: LICENSE\n"
        "Description-Content-Type: text/markdown\n\n"
    )
    wheel = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files = {
        script: binary,
        f"{info}/licenses/LICENSE": (ROOT / "LICENSE").read_bytes(),
        f"{info}/METADATA": metadata.encode() + (ROOT / "README.md").read_bytes(),
        f"{info}/WHEEL": wheel.encode(),
    }
    record = ""
    for path, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        record += f"{path},sha256={digest.decode()},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(out / f"{stem}-{tag}.whl", "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if path == script else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def binary_in_archive(target: str, out: Path) -> bytes:
    with tarfile.open(out / archive_name(target)) as archive:
        binary = archive.extractfile(str(binstall_path("bin-dir", target)))
        if binary is None:
            raise SystemExit(f"{archive_name(target)} holds no binary")
        return binary.read()


def pack_npm(repository: str | None, out: Path) -> None:
    """One package with the binary of every archive. It needs no install script and no download."""
    targets = [target for target in PLATFORMS if (out / archive_name(target)).exists()]
    if not targets:
        raise SystemExit(f"{out} holds no archive; run `pack.py binary` first")
    manifest = {
        "name": DISTRIBUTION,
        "version": VERSION,
        "description": PACKAGE["description"],
        "license": PACKAGE["license"],
        "bin": {NAME: f"bin/{NAME}"},
        "os": ["darwin", "linux"],
        "cpu": ["arm64", "x64"],
    }
    if repository:
        manifest["repository"] = {"type": "git", "url": f"git+{repository}.git"}
    files = {name: (ROOT / name).read_bytes() for name in DOCUMENTS}
    files["package.json"] = json.dumps(manifest, indent=2).encode()
    files[f"bin/{NAME}"] = (ROOT / "packaging/npm-launcher.sh").read_bytes()
    for target in targets:
        files[f"bin/{target}/{NAME}"] = binary_in_archive(target, out)
    with tarfile.open(out / f"{DISTRIBUTION}-{VERSION}.tgz", "w:gz", compresslevel=6) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(content)
            entry.mode = 0o755 if path.startswith("bin/") else 0o644
            archive.addfile(entry, io.BytesIO(content))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("dist"), help="default: dist")
    commands = parser.add_subparsers(dest="command", required=True)
    binary = commands.add_parser("binary", help="make the archive and the wheel of one target")
    binary.add_argument("target", choices=PLATFORMS)
    binary.add_argument("path", type=Path, help="a binary that runs on this machine")
    npm = commands.add_parser("npm", help="make the npm package from the archives in OUT")
    npm.add_argument("--repository", help="the repository's URL, which npm's provenance needs")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if args.command == "npm":
        pack_npm(args.repository, args.out)
        return
    reported = subprocess.check_output([args.path.resolve(), "--version"], text=True).strip()
    if reported != f"{NAME} {VERSION}":
        raise SystemExit(f"{args.path} is {reported}, but Cargo.toml has {VERSION}")
    pack_archive(args.path, args.target, args.out)
    pack_wheel(args.path.read_bytes(), args.target, args.out)


if __name__ == "__main__":
    main()
