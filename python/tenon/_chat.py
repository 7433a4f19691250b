"""Chat templates, which come with a model and so are not trusted."""

import json
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from jinja2.sandbox import ImmutableSandboxedEnvironment

from tenon._errors import Error, InputError


def render(source: str, messages: object, names: Mapping[str, str]) -> str:
    """Gives the conversation up to the start of the model's answer, as transformers does."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    functions = {"raise_exception": _refuse, "strftime_now": lambda form: time.strftime(form)}
    try:
        template = environment.from_string(source, functions)
        return template.render(messages=messages, add_generation_prompt=True, tools=None, **names)
    except InputError:
        raise
    except Exception as error:  # A template can cause any kind.
        raise Error(
            f"the model's chat template failed ({error}); check that each message has a role and "
            f"content, or give a prompt as plain text"
        ) from None


def _to_json(value: object, **options: Any) -> str:  # noqa: ANN401
    """Jinja's own escapes characters for HTML."""
    allowed = {
        name: options[name] for name in options.keys() & {"indent", "separators", "sort_keys"}
    }
    return json.dumps(value, ensure_ascii=False, **allowed)


def _refuse(message: str) -> NoReturn:
    raise InputError(f"the model's chat template refuses these messages: {message}")
