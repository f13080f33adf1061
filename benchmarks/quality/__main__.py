"""Judge the product on real data: `python -m benchmarks.quality [PART...]`."""

import importlib
import sys

from benchmarks import RESULTS

PARTS = ("curves", "used", "decisions", "choice", "checks", "labelling", "shapes")
PARTS += ("peers", "standard", "shortcuts", "tuning", "tuning_variants", "words")


def main(names: list[str]) -> None:
    for name in names or PARTS:
        if name not in PARTS:
            raise SystemExit(f"error: there is no part {name!r}. Choose from {', '.join(PARTS)}.")
        tables = importlib.import_module(f"benchmarks.quality.{name}").tables()
        text = "\n\n".join(
            f"## {title}\n\n{table.reset_index().to_markdown(index=False, floatfmt='.1f')}"
            for title, table in tables.items()
        )
        (RESULTS / f"quality_{name}.md").write_text(text + "\n")
        print(text)


if __name__ == "__main__":
    main(sys.argv[1:])
