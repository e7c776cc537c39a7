# The NICE study. `make nice` goes as far as it can, and stops at the next sheet for people:
#
#   make nice CORPUS=corpus/                              writes candidates.csv, for the judges
#   make nice CORPUS=corpus/ VERDICTS="a.csv b.csv"       Figures 1 and 2, and translations.csv
#   make nice CORPUS=corpus/ VERDICTS=... RATINGS=fr.csv  Figure 3
#
# `make nice-sample` runs it all on the sample corpus, with the model-labelled sheets in sheets/.
# Keep filled sheets outside OUT, which `make clean` removes.

TOP ?= 300
# The other rankings select for what substitution measures, so `table` gives them no test.
MINE_FLAGS ?= --rank paper
BASELINES ?= 100
LANGUAGES ?= fr
TRANSLATE_FLAGS ?=
VERDICTS ?=
RATINGS ?=

NICE := $(call folder,nice,$(CORPUS) $(TOP) $(MINE_FLAGS))
JUDGED := $(call folder,judged,$(NICE) $(VERDICTS) $(BASELINES) $(LANGUAGES) $(TRANSLATE_FLAGS))
CORPUS_FILES = $(NICE)/corpus.sums
.PHONY: nice nice-sample nice-measures nice-ratings

ifeq ($(VERDICTS),)
nice: $(NICE)/candidates.csv
	@echo 'Have each judge fill in a copy of $<, then: make nice VERDICTS="COPY..."'
else ifeq ($(RATINGS),)
nice: nice-measures $(JUDGED)/translations.csv
	@echo 'Have copies of $(JUDGED)/translations.csv rated, then add: RATINGS="COPY..."'
else
nice: nice-measures $(JUDGED)/translations.csv nice-ratings
endif

nice-sample:
	$(MAKE) nice BASELINES=20 VERDICTS="$(wildcard sheets/candidates-*.csv)" \
		RATINGS="$(wildcard sheets/translations-*.csv)"

nice-measures: $(JUDGED)/measures.jsonl
	$(CLONETK) plot $< --metric naturalness --out $(JUDGED)/figure1.$(FIGURE)
	$(CLONETK) plot $< --metric semantic_similarity --out $(JUDGED)/figure2.$(FIGURE)
	$(CLONETK) table $< --format $(FORMAT)

nice-ratings: $(RATINGS) | $(READY)
	@mkdir -p $(JUDGED)
	$(CLONETK) tally $^ > $(JUDGED)/ratings.part && mv $(JUDGED)/ratings.part $(JUDGED)/ratings.jsonl
	$(CLONETK) plot $(JUDGED)/ratings.jsonl --out $(JUDGED)/figure3.$(FIGURE)
	$(CLONETK) table $(JUDGED)/ratings.jsonl --format $(FORMAT)

# Rewritten only when a file of the corpus has changed, come or gone.
$(CORPUS_FILES): $(CORPUS) always
	@mkdir -p $(@D)
	@find -L $(CORPUS) -type f -exec cksum {} + | sort > $@.part
	@cmp -s $@.part $@ && rm $@.part || mv $@.part $@

$(NICE)/candidates.jsonl: $(CORPUS_FILES) | $(READY)
	$(CLONETK) mine-nice $(CORPUS) --top $(TOP) $(MINE_FLAGS) $(SAVE)

# No prerequisite but order: a newer corpus must not overwrite a sheet that is being filled in.
$(NICE)/candidates.csv: | $(NICE)/candidates.jsonl
	$(CLONETK) sheet $| $(SAVE)

$(JUDGED)/accepted.jsonl: $(VERDICTS) | $(READY)
	@mkdir -p $(@D)
	$(CLONETK) tally $^ $(SAVE)

$(JUDGED)/measures.jsonl: $(JUDGED)/accepted.jsonl $(CORPUS_FILES)
	$(CLONETK) substitute $< $(addprefix --corpus ,$(CORPUS)) --baselines $(BASELINES) $(SAVE)

$(JUDGED)/translations.jsonl: $(JUDGED)/accepted.jsonl $(CORPUS_FILES)
	$(CLONETK) find $(CORPUS) --per-expression 3 --min-words 4 --max-words 80 < $< \
		| $(CLONETK) translate --to $(LANGUAGES) $(TRANSLATE_FLAGS) $(SAVE)

$(JUDGED)/translations.csv: | $(JUDGED)/translations.jsonl
	$(CLONETK) sheet $| $(SAVE)
