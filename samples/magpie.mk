# The analytic learner on a large data set, with and without uses harvested from raw text.
#
#   make harvest DATA=magpie.jsonl.gz TEXT="novels/ spoken/"
#
# Idioms with fewer than RARE training examples are looked for in TEXT. At most PER_IDIOM uses of
# each are found, and those that `detect` takes for figurative join the training split. Needs jq.

TEXT ?= $(CORPUS)
RARE ?= 20
PER_IDIOM ?= 6
FIND_FLAGS ?= --min-words 8 --max-words 30

HARVEST := $(call folder,harvest,$(DATA) $(MASK_FLAGS) $(TEXT) $(RARE) $(PER_IDIOM) $(FIND_FLAGS) \
	$(ENCODER) $(TRAIN_FLAGS))
HARVEST_RUNS = $(HARVEST)/labelled.predictions.jsonl $(HARVEST)/with-harvest.predictions.jsonl
.PHONY: harvest

harvest: $(HARVEST_RUNS)
	@$(CLONETK) table --quiet $^ --rows run --columns accuracy,idiom_accuracy

$(HARVEST)/labelled.jsonl: $(DATA) | $(READY)
	@mkdir -p $(@D)
	$(CLONETK) mask $^ $(MASK_FLAGS) $(SAVE)

$(HARVEST)/rare.txt: $(HARVEST)/labelled.jsonl
	jq -rs 'map(select(.split == "train").task) | group_by(.)[] | select(length < $(RARE))[0]' $< $(SAVE)

$(HARVEST)/harvested.jsonl: $(HARVEST)/rare.txt $(TEXT)
	$(CLONETK) find $(TEXT) --loose --per-expression $(PER_IDIOM) $(FIND_FLAGS) < $< \
		| $(CLONETK) detect --only figurative | $(CLONETK) mask --split train $(SAVE)

$(HARVEST)/with-harvest.jsonl: $(HARVEST)/labelled.jsonl $(HARVEST)/harvested.jsonl
	cat $^ $(SAVE)

# The second run finds the labelled sentences in the cache.
$(HARVEST_RUNS): $(HARVEST)/%.predictions.jsonl: $(HARVEST)/%.jsonl
	$(CLONETK) stream $< | $(CLONETK) train --strategy analytic $(flags.analytic) --checkpoints 1 \
		--run $* $(SAVE)
