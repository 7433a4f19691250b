"""ONNX Runtime's execution providers, as Tenon's targets."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._context import open_context
from tenon._errors import UnavailableError
from tenon._warnings import warn

Provider = str | tuple[str, Mapping[str, Any]]

_CPU = "CPUExecutionProvider"
# By target, the first of which names it.
_PROVIDERS = {
    "cuda": ("CUDAExecutionProvider", "TensorrtExecutionProvider"),
    "rocm": ("ROCMExecutionProvider", "MIGraphXExecutionProvider"),
    "metal": ("CoreMLExecutionProvider",),
    "llvm": (_CPU,),
}
_KINDS = {name: kind for kind, names in _PROVIDERS.items() for name in names}


def get_all_providers() -> list[str]:
    """Returns the providers that a target stands for, whether or not it can run here."""
    return list(_KINDS)


def get_available_providers() -> list[str]:
    """Returns the providers whose targets can run on this machine, with the CPU's last."""
    context = open_context()
    return [
        names[0]
        for kind, names in _PROVIDERS.items()
        if not _why_unavailable(context, {"kind": kind})
    ]


def get_device() -> str:
    return "CPU" if get_available_providers() in ([], [_CPU]) else "GPU"


def targets_for(
    context: _native.Context,
    providers: Sequence[Provider],
    provider_options: Sequence[Mapping[str, Any]] | None,
) -> list[dict[str, Any]]:
    """Passes over those that cannot run here and ends with the CPU, as ONNX Runtime does."""
    if isinstance(providers, str):
        providers = [providers]
    all_options = provider_options or [{}] * len(providers)
    if len(all_options) != len(providers):
        raise ValueError("`providers` and `provider_options` must be of the same length")
    targets: dict[str, dict[str, Any]] = {}
    for provider, listed in zip(providers, all_options, strict=True):
        name, options = (provider, listed) if isinstance(provider, str) else provider
        if name not in _KINDS:
            warn(f"{name} is passed over: no target stands for it")
            continue
        target: dict[str, Any] = {"kind": _KINDS[name]}
        if name != _CPU and "device_id" in options:
            target["device"] = str(options["device_id"])
        if name != _CPU and (reason := _why_unavailable(context, target)):
            warn(f"{name} is passed over: {reason}")
        else:
            targets.setdefault(target["kind"], target)
    targets.setdefault(_KINDS[_CPU], {"kind": _KINDS[_CPU]})
    return list(targets.values())


def providers_of(context: _native.Context) -> list[str]:
    """Returns the provider for each of the context's targets, or else the target itself."""
    settings = json.loads(context.config())["settings"]
    targets = settings.get("targets") or [each for row in settings["variants"] for each in row]
    kinds = dict.fromkeys(each if isinstance(each, str) else each["kind"] for each in targets)
    return [_PROVIDERS.get(kind, [kind])[0] for kind in kinds]


def provider_options_of(context: _native.Context) -> dict[str, dict[str, str]]:
    settings = json.loads(context.config())["settings"]
    options: dict[str, dict[str, str]] = {name: {} for name in providers_of(context)}
    for target in settings.get("targets", []):
        if isinstance(target, dict) and target["kind"] in _PROVIDERS and "device" in target:
            options[_PROVIDERS[target["kind"]][0]]["device_id"] = str(target["device"])
    return options


def _why_unavailable(context: _native.Context, target: dict[str, Any]) -> str | None:
    attributes = {key: value for key, value in target.items() if key != "kind"}
    try:
        context.probe(json.dumps({"kind": target["kind"], "attributes": attributes}))
    except UnavailableError as error:
        return str(error)
    return None
