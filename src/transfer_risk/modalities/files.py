"""Read a folder or a label file as one of the given modalities."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import ColumnSettings
from transfer_risk.data.folders import ARCHIVES, find_files, folder_labels, is_image
from transfer_risk.data.formats import read_records, record_blocks
from transfer_risk.data.headers import Titles
from transfer_risk.data.label_files import interpret, verdicts_on_classes
from transfer_risk.data.labels import doubtful_classes
from transfer_risk.data.records import Records
from transfer_risk.data.unit_rows import starts_with_units
from transfer_risk.modalities.dataset import Dataset
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.modality import Modality

_LABEL_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet", "_classes.csv")


class OtherModality(InputError):
    """The data holds none of the kinds of example that were asked for."""


@dataclass(frozen=True)
class FileReader:
    """With `labelled` false, labels are ignored."""

    modalities: Sequence[Modality]
    columns: ColumnSettings
    labelled: bool = True

    def table(self, path: Path, records: Records) -> Dataset:
        warnings = []
        if starts_with_units(records):
            warnings.append(f"{path}, {records.place(0)}: left out a row of units.")
            records = records.without_first()
        file = interpret(path, records, self.columns, self.labelled)
        modality = next((one for one in self.modalities if one.role == file.role), None)
        if modality is None:
            raise OtherModality(f"{path} holds {file.role}. Give another kind of data.")
        data = replace(modality.from_file(file), tables=(file.describe(),))
        data = data.with_warnings([*warnings, *verdicts_on_classes(file)])
        if "suggestion" in file.roles:  # in our own sheets, every label is meant as it stands
            return data
        return data.with_warnings(doubtful_classes(file.labels, str(path), self.columns.outcome))

    def _label_file(self, path: Path) -> Dataset:
        return replace(self.table(path, read_records(path, Titles(self.columns))), files=(path,))

    def _listed_labels(
        self, paths: list[Path], files: Sequence[Path]
    ) -> tuple[list[str | None], list[str]]:
        """Return the labels that a folder's own label files give, and those files' warnings."""
        places = {os.path.normpath(path): place for place, path in enumerate(paths)}
        labels: list[str | None] = [None] * len(paths)
        warnings: list[str] = []
        for file in files:
            listed = self._label_file(file)
            warnings += listed.warnings
            for item, label in zip(listed.items, listed.label_texts, strict=False):
                if isinstance(item, Path) and label is not None:
                    if os.path.normpath(item) not in places:
                        raise InputError(f"{file} lists {item}, which is missing. Remove its row.")
                    labels[places[os.path.normpath(item)]] = label
        return labels, warnings

    def _folder(self, root: Path) -> Dataset:
        found = find_files(root)
        archives = [path for path in found if path.name.lower().endswith(ARCHIVES)]
        for modality in self.modalities:
            paths, items, warnings = modality.from_files(found)
            if paths:
                break
        else:
            problem = f"{root} holds no images or texts."
            if archives:
                raise InputError(f"{problem} Unpack {archives[0]}.")
            raise OtherModality(f"{problem} Add JPEG, PNG, WebP, TIFF, BMP or .txt files.")
        warnings += [
            f"{one} is an archive, so it is left out. Unpack it to use it." for one in archives
        ]
        names = [path.relative_to(root) for path in paths]
        files = [file for file in found if self.labelled and file.name in _LABEL_FILES]
        labels, more = self._listed_labels(paths, files)
        warnings += more
        if self.labelled and not any(labels):
            labels, more = folder_labels(root, names, modality.name)
            warnings += more
        read = files if items is paths else files + paths
        titles = [name.as_posix() for name in names]
        data = Dataset(root.name, modality, items, labels, titles, tuple(read))
        return data.with_warnings(warnings)

    def _unless_table(self, path: Path, location: str | Path) -> Dataset | None:
        if os.path.isdir(path):  # noqa: PTH112 (Path raises on a name that is too long)
            return self._folder(path)
        if not os.path.isfile(path):  # noqa: PTH113
            cure = "Run `dvc pull`." if os.path.lexists(f"{path}.dvc") else "Check the path."
            raise InputError(f"There is no folder or file at {path!s:.300}. {cure}")
        if path.name.lower().endswith(ARCHIVES):
            raise InputError(f"{path} is an archive. Unpack it, and give what it holds.")
        if is_image(path):
            return Dataset(path.name, IMAGES, [path], [None], [str(location)])
        return None

    def path(self, location: str | Path) -> Dataset:
        path = Path(location).expanduser()
        found = self._unless_table(path, location)
        return self._label_file(path) if found is None else found

    def blocks(self, location: str | Path) -> Iterator[Dataset]:
        path = Path(location).expanduser()
        if (found := self._unless_table(path, location)) is not None:
            yield found
            return
        for records in record_blocks(path, Titles(self.columns)):
            yield replace(self.table(path, records), files=(path,))
