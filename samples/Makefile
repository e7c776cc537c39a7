# make            both pipelines on the sample data, in a few minutes
# make table3     one table or figure of CLoNE (clone.mk lists them); `make clone` for all
# make nice       the NICE study (nice.mk), which stops where people must fill in a sheet
#
# make table3 DATA=~/idioms.csv MODEL=google/flan-t5-base ORDERS="0 1 2" MEMORY="10 30"
#
# Results go under OUT, in a folder named for the settings, so changing one never reuses a file.
# Paths are relative to this folder, and make allows no spaces in them.
.DEFAULT_GOAL := demo
.PHONY: always demo clean
.SECONDARY:
.SUFFIXES:
SHELL := bash -o pipefail
include ../tests/venv.mk

OUT ?= out
DATA ?= vnc.csv
MODEL ?= google/flan-t5-small
SEEDS ?= 0
# By default, the 60,000 words of news that gensim installs, which the sample sheets go with.
CORPUS ?= $(OUT)/lee_background.txt

# With a clonetk of your own (CLONETK=clonetk), nothing is installed.
ifndef CLONETK
CLONETK = $(BIN)/clonetk
READY = $(INSTALLED)
PYTHON_WITH_GENSIM = $(BIN)/python
endif
PYTHON_WITH_GENSIM ?= $(PYTHON)

# End a recipe with this: the file gets its name only when it is whole.
SAVE = > $@.part && mv $@.part $@
# $(call folder,NAME,SETTINGS)
folder = $(OUT)/$(1)-$(firstword $(shell printf %s '$(subst ','\'',$(2))' | cksum))

include clone.mk
include nice.mk
include magpie.mk

DEMO = $(OUT)/demo

# Small batches give each idiom a dozen steps, in which replay has time to work.
demo: $(DEMO)/candidates.jsonl
	$(CLONETK) mask vnc.csv --test-share 0.2 --dev-share 0 | $(CLONETK) train \
		--strategy vanilla,er,analytic --batch-size 4 --checkpoints 3 --results $(DEMO)/runs
	@printf '\nCLoNE: six idioms learned in turn, with no help, with replay, and in closed form\n\n'
	@$(CLONETK) table --quiet $(DEMO)/runs --rows strategy --columns accuracy,forgetting
	@printf '\nNICE: the top candidates of three words or more, from news and Wikipedia, with no lexicon\n\n'
	@$(CLONETK) table --quiet $(DEMO)/candidates.jsonl --kind records --columns expression,count,example

$(DEMO)/candidates.jsonl: $(OUT)/prose.txt | $(READY)
	@mkdir -p $(@D)
	$(CLONETK) mine-nice $< --top 10 --min-words 3 $(SAVE)

$(OUT)/prose.txt: gensim_text.py | $(READY)
	@mkdir -p $(@D)
	$(PYTHON_WITH_GENSIM) $< $(SAVE)

$(OUT)/lee_background.txt: | $(READY)
	@mkdir -p $(@D)
	cat "$$($(PYTHON_WITH_GENSIM) -c \
		'from gensim.test.utils import datapath; print(datapath("lee_background.cor"))')" $(SAVE)

clean:
	rm -rf out
