"""Exact F1 of `tag --learn` on a dev part of each tagged set, beside two simpler systems.

    python tests/benchmarks/score_tag.py [SET]...

"Links" reads each word's first token at layers 5 and 9, and one small network links the word to an
earlier one within eight places, or to none. "Look-up" marks the training expressions' lemmas
wherever they stand, if they were an expression in at least a third of such places.
"""

import statistics
import sys

import torch
from measure import data
from torch import nn

from clonetk.idioms.heads import encoder_for
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.tagging.comparing import MatchCounts
from clonetk.idioms.tagging.features import REACH, HashedLexicon, lemma_key, links_of
from clonetk.idioms.tagging.learning import fitted, read_training
from clonetk.idioms.tagging.tagger import Tagger
from clonetk.models.span_encoder import WordEncoder
from clonetk.text.spacing import running_text

SEEDS = range(3)
SETS = {
    # The file, its language, and how many of its first sentences are used.
    "dimsum": ("dimsum-train.cupt.gz", "en", None),
    "parseme-en": ("parseme-en.cupt.gz", "en", None),
    "parseme-fr": ("parseme-fr.cupt.gz", "fr", 1000),
    "id10m": ("id10m-en.tsv.gz", "en", 1000),
}


def is_dev(name, at, count):
    """Of DiMSUM, every tweet and the last reviews. Of the others, 7 of 20 consecutive parts."""
    if name == "dimsum":
        return at < 987 or at >= count - 700
    return at * 20 // count % 3 == 1


class Remembering(WordEncoder):
    """Reads a sentence once for all seeds, and keeps its words' first tokens too."""

    def __init__(self, name):
        super().__init__(name)
        self.states, self.layers_given = {}, slice(0, 4)

    def encode(self, sentences):
        keys = [(text, tuple(spans)) for text, spans in sentences]
        new = [key for key in keys if key not in self.states]
        self.states |= zip(new, map(torch.Tensor.half, super().encode(new)), strict=True)
        return [self.states[key][:, self.layers_given].float() for key in keys]

    def _pool(self, states, tokens, words):
        ends = torch.tensor([end for _, end in tokens])
        firsts = [int((ends > start).int().argmax()) for start, _ in words]
        return torch.cat([super()._pool(states, tokens, words), states[firsts][:, [1, 3]]], 1)


class Links(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.ends = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 256))
        self.distance = nn.Parameter(torch.zeros(REACH + 1, 128))
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(128, 1))

    def forward(self, states, places):
        """Distance 0 means no link."""
        later, earlier = self.ends(states).chunk(2, 1)
        before = torch.stack([earlier.roll(d, 0) for d in range(REACH + 1)], 1)
        scores = self.score(later[:, None] + before + self.distance)[..., 0]
        return scores.masked_fill(torch.arange(REACH + 1) > places[:, None], -1e4)


def by_links(train, dev, encoder, seed):
    encoder.layers_given = slice(4, 6)
    texts = [running_text([word.form for word in each.words]) for each in train + dev]
    states = [encoder.encode([text])[0].flatten(1).half() for text in texts]
    encoder.layers_given = slice(0, 4)
    deviation, mean = torch.std_mean(torch.cat(states[: len(train) : 5]).float(), 0)
    answers = [torch.zeros(len(sentence.words), dtype=torch.long) for sentence in train]
    for sentence, own in zip(train, answers, strict=True):
        for expression in sentence.expressions:
            for later, distance in links_of(expression.words):
                own[later] = distance if distance <= REACH else 0

    def scores(numbers):
        places = torch.cat([torch.arange(len(states[at])) for at in numbers])
        return network((torch.cat([states[at] for at in numbers]) - mean) / deviation, places)

    torch.manual_seed(seed)
    network = Links(len(mean))
    batches = [batch.tolist() for _ in range(6) for batch in torch.randperm(len(train)).split(32)]
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        optimiser.zero_grad()
        right = torch.cat([answers[at] for at in batch])
        nn.functional.cross_entropy(scores(batch), right).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    for at in range(len(train), len(states)):
        chains = {}
        for later, distance in enumerate(scores([at]).argmax(1).tolist()):
            if distance:
                chains[later] = (*chains.pop(later - distance, [later - distance]), later)
        yield list(chains.values())


def by_look_up(train, dev, language):
    lexicon = HashedLexicon.of_sentences((sentence, language) for sentence in train)
    for sentence in dev:
        matches = lexicon.matches([lemma_key(word.form, language) for word in sentence.words])
        likely = [
            c for c, code in matches if 3 * lexicon.counts[code][0] >= lexicon.counts[code][1]
        ]
        kept = []
        for chain in sorted(likely, key=lambda chain: (-len(chain), chain[-1] - chain[0])):
            if not any(set(chain) & set(other) for other in kept):
                kept.append(chain)
        yield kept


def by_tagger(tagger, sentences, encoder, language):
    for hits in tagger.hits(sentences, encoder, language, tagger.threshold):
        yield [hit.words for hit in hits]


def f1(dev, predicted):
    agreement = MatchCounts()
    for sentence, chains in zip(dev, predicted, strict=True):
        gold = {frozenset(expression.words) for expression in sentence.expressions}
        agreement.add_expressions(gold, set(map(frozenset, chains)))
    return agreement.scores("mwe")["mwe_f1"]


def score(name, encoder_type=Remembering):
    file, language, most = SETS[name]
    lessons = read_training(data(f"tagged/{file}"), DatasetOptions(), language)[:most]
    taught = [each for at, each in enumerate(lessons) if not is_dev(name, at, len(lessons))]
    dev = [each.sentence for at, each in enumerate(lessons) if is_dev(name, at, len(lessons))]
    train = [lesson.sentence for lesson in taught]
    encoder = encoder_type(encoder_name := encoder_for({language}, None))
    listed = Tagger.load(None).listed if language == "en" else HashedLexicon()
    parsed = [sentence.words for sentence in dev]
    bare = [[word._replace(tag="", head=None, relation="") for word in words] for words in parsed]
    scores = {"tag": [], "tag, words alone": [], "links": []}
    for seed in SEEDS:
        tagger = fitted(taught, encoder_name, encoder, listed, seed)
        scores["tag"].append(f1(dev, by_tagger(tagger, parsed, encoder, language)))
        scores["tag, words alone"].append(f1(dev, by_tagger(tagger, bare, encoder, language)))
        scores["links"].append(f1(dev, by_links(train, dev, encoder, seed)))
        print(
            name, "seed", seed, {key: round(own[-1], 3) for key, own in scores.items()}, flush=True
        )
    marked = sum(len(sentence.expressions) for sentence in dev)
    print(f"{name}: {len(train)} training sentences; {len(dev)} for dev, with {marked} expressions")
    for system, own in scores.items():
        print(f"  {system}: {statistics.mean(own):.3f} ({min(own):.3f} to {max(own):.3f})")
    print(f"  look-up: {f1(dev, by_look_up(train, dev, language)):.3f}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        score(name)
