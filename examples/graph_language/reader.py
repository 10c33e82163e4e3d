"""A causal language model that answers the questions under a hop window, and learns to."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup

from pcloud import InputError

from .task import COLOURS, Question, generate
from .text import Text, tokenise, window_mask

MODEL = "distilbert/distilgpt2"
STEPS = 30
BATCH = 8
LEARNING_RATE = 1e-4


class Reader:
    """A model by its name on the Hugging Face Hub, or from a folder."""

    def __init__(self, name: str = MODEL) -> None:
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            # Only eager attention returns its weights.
            model = AutoModelForCausalLM.from_pretrained(
                name, attn_implementation="eager", dtype=torch.float32
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"{name} cannot be loaded ({str(error).splitlines()[0]}); give a causal LM's name or folder"
            ) from error
        self.model = model.eval()  # dropout stays off: no question is seen twice
        answers = self.tokenizer([f" {colour}" for colour in COLOURS], add_special_tokens=False)["input_ids"]
        if any(len(ids) != 1 for ids in answers):
            raise InputError(f"{name} needs one token for each of {', '.join(COLOURS)}; try {MODEL}")
        self.answers = torch.tensor(answers)[:, 0]

    def read(self, question: Question) -> Text:
        return tokenise(self.tokenizer, question.graph, question.words)

    def logits(self, questions: Sequence[Question], hops: int) -> Float[Tensor, "batch colours"]:
        """Those of the colours as the next word. Those of every word at every place would double the work."""
        texts = [self.read(question) for question in questions]
        last = self._run(texts, hops).last_hidden_state[
            range(len(texts)), [len(text.ids) - 1 for text in texts]
        ]
        return linear(last, self.model.get_output_embeddings().weight[self.answers])

    @torch.no_grad()
    def attention(self, text: Text, hops: int) -> list[Float[Tensor, "heads tokens tokens"]]:
        """Each layer's weights."""
        return [layer[0] for layer in self._run([text], hops, output_attentions=True).attentions]

    @torch.no_grad()
    def accuracy(self, questions: Sequence[Question], hops: int) -> float:
        """The share of questions whose answer is the likeliest colour."""
        chosen = torch.cat([self.logits(batch, hops).argmax(1) for batch in _batches(questions, 2 * BATCH)])
        return int((chosen == _answers(questions)).sum()) / len(questions)

    def tune(self, hops: int, steps: int = STEPS, seed: int = 0) -> None:
        """Train the attention layers on fresh questions. The MLPs and embeddings stay as they are."""
        for name, weight in self.model.named_parameters():
            weight.requires_grad_("attn" in name or "attention" in name)
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        optimiser = torch.optim.Adam(weights, LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        progress = tqdm(_batches(generate(steps * BATCH, "train", seed), BATCH), f"Tuning, window {hops}")
        for batch in progress:
            loss = cross_entropy(self.logits(batch, hops), _answers(batch))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            progress.set_postfix(loss=loss.item(), refresh=False)

    def _run(self, texts: Sequence[Text], hops: int, **options: bool) -> Any:
        ids = pad_sequence([text.ids for text in texts], True)
        mask = window_mask(texts, hops, self.model.dtype)
        return self.model.base_model(input_ids=ids, attention_mask=mask, use_cache=False, **options)


def _batches(questions: Sequence[Question], size: int) -> list[Sequence[Question]]:
    return [questions[start : start + size] for start in range(0, len(questions), size)]


def _answers(questions: Sequence[Question]) -> Tensor:
    return torch.tensor([question.answer for question in questions])
