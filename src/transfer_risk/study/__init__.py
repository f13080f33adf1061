"""Studies: Git and DVC folders that run the pipeline from the installed package."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]


def pipeline_folder() -> Path:
    """Return the folder of dvc.yaml, params.yaml and stages/: in the wheel, or the checkout."""
    packaged = LIBRARY / "_pipeline"
    return packaged if packaged.is_dir() else LIBRARY.parents[1]


def stage_path() -> list[str]:
    """Return the `__path__` of a study's `stages` package. Existing studies call this."""
    return [str(pipeline_folder() / "stages")]


def library_files() -> list[Path]:
    """Return the package's own files, without the pipeline that a wheel carries inside it."""
    return sorted(
        path
        for path in LIBRARY.rglob("*")
        if path.is_file()
        and not {"__pycache__", "_pipeline", ".DS_Store"} & set(path.relative_to(LIBRARY).parts)
    )
