"""A folder of files that change together or not at all, among files that are not ours.

New files are staged in a hidden folder, and renaming that folder commits them. Whoever opens the
run next finishes a commit that was cut short.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from learnsynth.base.errors import InputError, LearnsynthError
from learnsynth.design.files import TRAINING_FILES

MANIFEST = "manifest.json"
_STAGING, _COMMITTED = ".learnsynth-staging", ".learnsynth-committed"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        """The files that we wrote."""
        self._recover()
        return _listed(self.path / MANIFEST)

    def read_all(self) -> dict[str, bytes]:
        """Our files that are there. The four of `train` are read even without a manifest."""
        try:
            names = self.names() or TRAINING_FILES
            with self._locked():
                paths = [self.path / name for name in names]
                return {path.name: path.read_bytes() for path in paths if path.exists()}
        except OSError as error:
            raise InputError(
                f"{error.filename}: {error.strerror}; a run folder is needed"
            ) from None

    def check_writable(self, names: Iterable[str]) -> None:
        """Refuse now what writing these files would refuse later."""
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest}: not a folder that the run can be written to")
        ours = self.names()
        for name in names:
            if os.path.lexists(self.path / name) and name not in ours:
                raise InputError(
                    f"{self.path / name}: learnsynth did not write this file and will not "
                    "replace it; move it, or choose another folder"
                )

    def write(self, files: Mapping[str, bytes]) -> None:
        """These become the run's files; others that we wrote there are removed."""
        self.check_writable(files)
        staging = self.path / _STAGING
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with self._locked():
                manifest = json.dumps({"learnsynth_files": sorted(files)}, indent=1) + "\n"
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                try:
                    for name, content in {**files, MANIFEST: manifest.encode()}.items():
                        with (staging / name).open("wb") as file:
                            file.write(content)
                            file.flush()
                            os.fsync(file.fileno())
                    staging.rename(self.path / _COMMITTED)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
                self._finish_commit()
        except OSError as error:
            raise LearnsynthError(f"{self.path}: cannot write the run: {error.strerror}") from None

    def _recover(self) -> None:
        if (self.path / _COMMITTED).exists():
            with self._locked():
                self._finish_commit()

    def _finish_commit(self) -> None:
        """Safe to repeat: the manifest moves last, so the old one still lists what must go."""
        committed = self.path / _COMMITTED
        if (committed / MANIFEST).exists():
            names = _listed(committed / MANIFEST)
            for name in set(_listed(self.path / MANIFEST)) - set(names):
                (self.path / name).unlink(missing_ok=True)
            for name in (*names, MANIFEST):
                with suppress(FileNotFoundError):
                    (committed / name).replace(self.path / name)
        shutil.rmtree(committed, ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some network file systems cannot lock a folder.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _listed(manifest: Path) -> list[str]:
    if not manifest.exists():
        return []
    try:
        names = json.loads(manifest.read_bytes())["learnsynth_files"]
        # A run may come from someone else, so a name must not reach outside the folder.
        if all(name == Path(name).name and not name.startswith(".") for name in names):
            return list(names)
    except (ValueError, KeyError, TypeError, OSError):
        pass
    raise InputError(f"{manifest}: not a learnsynth manifest; move it, or choose another folder")
