"""Loading hub models without running their code, with errors that name the cause."""

import difflib
import os
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import torch
import transformers
from accelerate.utils import patch_environment
from safetensors import SafetensorError

from clonetk.core import DataError, digest
from clonetk.core.folders import MANIFEST, checksum

_WELL_KNOWN = (
    "google/flan-t5-small",
    "google/flan-t5-base",
    "google/flan-t5-large",
    "google-t5/t5-small",
    "facebook/bart-base",
    "FacebookAI/roberta-base",
    "bigscience/T0_3B",
    "sentence-transformers/all-MiniLM-L6-v2",
)

# transformers takes these from the environment alone, so they are set while a model loads.
_WHILE_LOADING = {
    # Given only a .bin, it would ask the hub to convert it, and fetch a pull request's weights.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    # `accelerate launch --use_fsdp` turns this on, and then only one process loads whole weights.
    "FSDP_CPU_RAM_EFFICIENT_LOADING": "false",
}

# transformers would read these as part of a folder's model, or a run writes them.
_MODEL_FILES = """
    *.safetensors *.safetensors.index.json pytorch_model*.bin config.json generation_config.json
    tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.json
    vocab.txt merges.txt tokenizer.model spiece.model spm.model sentencepiece*.model *.spm
    bpe.codes tekken.json chat_template.* adapter_config.json adapter/adapter_* analytic.json
    clonetk-memory.json
"""
# A strategy's state, which for ewc is larger than the model, and an adapter that is merged in.
_NOT_TO_PREDICT = ["clonetk-*", "adapter/*"]
_REVISION: ContextVar[tuple[str, str]] = ContextVar("revision", default=("", "main"))


@contextmanager
def at_version(name: str, version: str | None) -> Iterator[None]:
    """Inside, the hub model `name` is loaded as it was when `model_version` gave `version`."""
    is_commit = version and re.fullmatch("[0-9a-f]{40}", version)
    token = _REVISION.set((name, str(version) if is_commit else "main"))
    try:
        yield
    finally:
        _REVISION.reset(token)


def _revision_of(name: str) -> str:
    pinned, revision = _REVISION.get()
    return revision if name == pinned else "main"


def model_files(folder: Path) -> list[Path]:
    return [path for pattern in _MODEL_FILES.split() for path in folder.glob(pattern)]


def model_version(name: str) -> str:
    """A hash of a folder's model files, or the commit at which a hub model would be loaded."""
    if (folder := Path(name)).is_dir():
        files = {path.relative_to(folder).as_posix(): path for path in model_files(folder)}
        return digest({name: _checksum(path, _stamp(path)) for name, path in files.items()})
    with loading_errors(name):
        config = hub.hf_hub_download(name, "config.json", revision=_revision_of(name))
    return Path(config).parent.name


@cache
def _checksum(path: Path, stamp: object) -> str:
    """A sweep asks before each of its runs, and weights may take minutes to read."""
    return checksum(path)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def local_run(name: str) -> Path:
    """The folder in which a model of this name may be a saved run. One on the hub is downloaded."""
    revision, is_on_hub = _revision_of(name), False
    if not os.path.isdir(name):
        # The cache answers where the hub does not. A download would wait and try again, though most
        # models have no manifest. Loading the model names any fault of its name or of the network.
        with suppress(Exception):
            found = hub.try_to_load_from_cache(name, MANIFEST, revision=revision)
            is_on_hub = isinstance(found, str) or hub.file_exists(name, MANIFEST, revision=revision)
    if not is_on_hub:
        return Path(name)
    with loading_errors(name):
        return Path(hub.snapshot_download(name, revision=revision, ignore_patterns=_NOT_TO_PREDICT))


@contextmanager
def loading_errors(name: str) -> Iterator[None]:
    """Quieten transformers, and turn its failures to load `name` into one clear error."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if name.startswith(("/", "./", "../", "~")) and not os.path.isdir(name):
        raise DataError("there is no such folder", "Check the path of the model.", name)
    revision = _revision_of(name)
    where = f"model {name}" + ("" if revision == "main" else f" at the run's revision {revision}")
    try:
        with patch_environment(**_WHILE_LOADING):
            yield
    except (SafetensorError, pickle.UnpicklingError, EOFError) as error:
        raise DataError(*_diagnose_weights(error), where) from None
    except RuntimeError as error:
        if "PytorchStreamReader" not in str(error):
            raise
        raise DataError(*_diagnose_weights(error), where) from None
    except (OSError, ValueError) as error:
        raise DataError(*_diagnose(name, error), where) from None


def _pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    with loading_errors(name):
        revision = _revision_of(name)
        return auto_class.from_pretrained(
            name, revision=revision, trust_remote_code=False, **options
        )


def load_config(name: str) -> Any:
    return _pretrained(transformers.AutoConfig, name)


def load_tokenizer(name: str) -> Any:
    tokenizer = _pretrained(transformers.AutoTokenizer, name)
    # Without its files, transformers makes up a tokenizer that knows next to nothing.
    if len(tokenizer) - len(tokenizer.all_special_ids) < 3:
        fix = "Save the tokenizer there too, with save_pretrained."
        raise DataError("it has no tokenizer files", fix, f"model {name}")
    return tokenizer


def load_model(name: str, auto_class: Any, dtype: Any = torch.float32, **options: Any) -> Any:
    """A model in evaluation mode, on the CPU. One that lacks some of its weights is refused."""
    model, report = _pretrained(
        auto_class, name, dtype=dtype, weights_only=True, output_loading_info=True, **options
    )
    if missing := sorted(key for key in report["missing_keys"] if "pooler." not in key):
        cause = f"it lacks weights that {type(model).__name__} needs, such as {missing[0]}"
        raise DataError(cause, "Name a model that was saved for this use.", f"model {name}")
    # flan-T5 has a head of its own while its config says tied; whatever trusts the config ruins it.
    head = model.get_output_embeddings()
    if head is not None and head.weight is not model.get_input_embeddings().weight:
        model.config.tie_word_embeddings = False
    return model.eval()


def drops_layers(config: Any) -> bool:
    """Whether training skips layers at random (LayerDrop)."""
    return any(value for name, value in config.to_dict().items() if name.endswith("layerdrop"))


def _diagnose_weights(error: Exception) -> tuple[str, str]:
    if found := re.search(r"GLOBAL (\S+)", str(error)):
        return (
            f"its weights are a pickle that calls {found[1]}, and clonetk runs no model's code",
            "If you trust it, load it yourself, save it with save_pretrained(DIR), and name DIR.",
        )
    # torch's own message runs to many lines, and advises turning the safe loader off.
    detail = f" ({error})" if isinstance(error, SafetensorError) else ""
    return f"its weights are damaged{detail}", "Copy or download it again."


def _diagnose(name: str, error: BaseException) -> tuple[str, str]:
    # A refused download says "check your connection"; the reason is further down the chain.
    chain: list[BaseException] = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    kinds = " ".join(type(link).__name__ for link in chain)
    statuses = {getattr(getattr(link, "response", None), "status_code", 0) for link in chain}
    text = " ".join(str(error).split())
    if "trust_remote_code" in text:
        return "it needs to run code of its own, which clonetk never does", "Choose another model."
    if "file named" in text and "model.safetensors" in text:
        return (
            "it has neither model.safetensors nor pytorch_model.bin",
            "Name a model with PyTorch weights.",
        )
    if "GatedRepo" in kinds:
        return "it is gated", "Accept its terms on the hub, and set HF_TOKEN."
    if statuses & {401, 403, 404} or "Validation" in kinds:
        near = [known for known in difflib.get_close_matches(name, _WELL_KNOWN, 1) if known != name]
        fix = (
            f"Did you mean {near[0]}?" if near else "Check the name; a private one needs HF_TOKEN."
        )
        return "it is not a folder, and the hub does not have it or refuses it", fix
    if any(kind in kinds for kind in ("Connect", "Offline", "Timeout", "LocalEntryNotFound")):
        return (
            "it is not in the cache, and the hub cannot be reached",
            "Check the network and HF_HUB_OFFLINE, or name a folder that holds the model.",
        )
    return f"it cannot be loaded ({text[:200]})", "Name a transformers model, or its folder."
