import multiprocessing

import pytest
import torch


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    heavy = [
        "clonetk.learning.training",
        "clonetk.learning.finetune.trainee",
        "transformers.models.t5.modeling_t5",
        "peft",
    ]
    context.set_forkserver_preload([*heavy, "clonetk.learning.analytic.learner", "pytest"])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield context
    torch.set_num_threads(threads)
