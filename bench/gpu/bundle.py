"""Where things lie in a bundle: an installation of Tenon, with this package and the cases."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Manifest:
    packed_at: str
    compile_options: dict[str, list[str]]  # By case of the operator suite.
    short_run_sanitizes: list[str]
    library_cases: list[str]  # Those that hold a matrix product.


@dataclass(frozen=True)
class Bundle:
    root: Path

    @property
    def tenon(self) -> Path:
        return self.root / "bin" / "tenon"

    @property
    def manifest_path(self) -> Path:
        return self.root / "manifest.json"

    def case_files(self, name: str) -> tuple[Path, Path, Path]:
        """Returns the paths of the model, its inputs and its expected outputs."""
        folder = self.root / "cases" / name
        return folder / "model.onnx", folder / "inputs.npz", folder / "expected.npz"

    def product_model(self, name: str) -> Path:
        return self.root / "products" / f"{name}.onnx"

    def read_manifest(self) -> Manifest:
        return Manifest(**json.loads(self.manifest_path.read_text()))

    def write_manifest(self, manifest: Manifest) -> None:
        self.manifest_path.write_text(json.dumps(asdict(manifest), indent=2))


THIS_BUNDLE = Bundle(Path(__file__).resolve().parents[2])
