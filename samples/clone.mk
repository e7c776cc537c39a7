# The tables and figures of CLoNE.
#
#   table1    offline training of MODELS for EPOCHS, and ZERO_SHOT, on all of DATA
#   table2    vanilla on both streams, beside one offline pass
#   table3    STRATEGIES on both streams, each tested against vanilla
#   table4    what explains a task's accuracy, for ANALYSED on the boundary stream
#   table5    wrong generations
#   table6    attention, from a run that writes whole sentences
#   table7    the sizes of the continual data set
#   figure1   the two streams
#   figure2   learning curves of early and late tasks, for ANALYSED
#   matrix, attention-map
#
# The continual data set is all of DATA, unless SELECT holds flags for `clonetk select`.
# SELECT=paper keeps the idioms on which MODEL, trained offline, scores above 0.8 on dev.

SELECT ?=
STRATEGIES ?= vanilla er er-mir agem der++ analytic
ANALYSED ?= vanilla er analytic
MODELS ?= $(MODEL) facebook/bart-base
ENCODER ?= FacebookAI/roberta-base
ZERO_SHOT ?= HuggingFaceTB/SmolLM2-135M-Instruct
# The paper's memory is 10 for VNC-CL, and 50 for MAGPIE-CL.
MEMORY ?= 10
REPLAY_SIZE ?= 4
EPOCHS ?= 3
# More flags for mask, for train, and for the zero-shot model (--api URL).
MASK_FLAGS ?=
TRAIN_FLAGS ?=
PREDICT_FLAGS ?=
# markdown, latex or csv; and png, svg or pdf.
FORMAT ?= markdown
FIGURE ?= png

RUNS := $(call folder,clone,$(DATA) $(MASK_FLAGS) $(SELECT) $(MODEL) $(ENCODER) $(MEMORY) \
	$(REPLAY_SIZE) $(EPOCHS) $(TRAIN_FLAGS) $(PREDICT_FLAGS))
TABLE = $(RUNS)/$@.$(subst markdown,md,$(subst latex,tex,$(FORMAT)))
SEED = $(firstword $(SEEDS))
TABLES = table1 table2 table3 table4 table5 table6 table7
FIGURES = figure1 figure2 matrix attention-map
.PHONY: clone $(TABLES) $(FIGURES)

clone: $(TABLES) $(FIGURES)

# $(call runs,STRATEGIES,STREAMS): their predictions, for every seed.
runs = $(foreach a,$(1),$(foreach b,$(2),$(foreach c,$(SEEDS),$(RUNS)/$(a).$(b).$(c).jsonl)))
slug = $(subst :,_,$(subst /,_,$(1)))
part = $(word $(1),$(subst ., ,$*))
# Tables and figures take seconds, and depend on lists such as SEEDS, so they are always redone.
table = $(CLONETK) table $^ $(1) --format $(FORMAT) > $(TABLE).part && mv $(TABLE).part $(TABLE) \
	&& cat $(TABLE)
plot = $(CLONETK) plot $(1) --out $(RUNS)/$@$(2).$(FIGURE)

table1: $(foreach m,$(MODELS),$(foreach s,$(SEEDS),$(RUNS)/epochs/$(call slug,$(m)).$(s).jsonl)) \
		$(foreach m,$(ZERO_SHOT),$(RUNS)/zero-shot/$(call slug,$(m)).jsonl)
	$(call table)

table2: $(call runs,vanilla,boundary no-boundary offline)
	$(call table)

table3: $(call runs,$(STRATEGIES),boundary no-boundary)
	$(call table,$(if $(filter vanilla,$(STRATEGIES)),--baseline vanilla))

table4: $(patsubst %.jsonl,%.factors,$(call runs,$(ANALYSED),boundary))
	$(call table)

table5: $(RUNS)/vanilla.offline.$(SEED).jsonl
	$(call table,--kind wrong)

table6: $(RUNS)/attention.$(SEED).jsonl
	$(call table,--kind attention)

table7: $(RUNS)/continual.jsonl
	$(call table,--kind sizes)

figure1: $(RUNS)/streams/boundary.$(SEED).jsonl $(RUNS)/streams/no-boundary.$(SEED).jsonl
	$(call plot,$^ --kind stream)

figure2: $(call runs,$(ANALYSED),boundary)
	$(call plot,$^ --kind curves)

matrix: $(foreach strategy,$(ANALYSED),$(RUNS)/$(strategy).boundary.$(SEED).jsonl)
	$(call plot,$^ --kind matrix)

attention-map: $(RUNS)/attention.$(SEED).jsonl
	$(call plot,$^ --kind attention)

# Data and streams.

$(RUNS)/examples.jsonl: $(DATA) | $(READY)
	@mkdir -p $(addprefix $(RUNS)/,streams whole epochs zero-shot)
	$(CLONETK) mask $(DATA) $(MASK_FLAGS) $(SAVE)

ifeq ($(SELECT),paper)
$(RUNS)/continual.jsonl: $(RUNS)/examples.jsonl $(RUNS)/dev.jsonl
	$(CLONETK) select $< --scores <($(CLONETK) evaluate --by task $(RUNS)/dev.jsonl) $(SAVE)
else
$(RUNS)/continual.jsonl: $(RUNS)/examples.jsonl
	$(if $(SELECT),$(CLONETK) select $(SELECT),cat) $< $(SAVE)
endif

$(RUNS)/streams/%.jsonl: $(RUNS)/continual.jsonl
	$(CLONETK) stream $< --$(call part,1) --seed $(call part,2) $(SAVE)

$(RUNS)/whole/%.jsonl: $(RUNS)/examples.jsonl
	$(CLONETK) stream $< --offline --seed $* $(SAVE)

# Training. A run's folder lets an interrupted make go on; it is named for the stream's content,
# so that edited data starts afresh, and is removed once the predictions are whole.

WORK = $@.$$(cksum < $< | cut -d ' ' -f 1).run
train = $(CLONETK) train $< $(1) --out $(WORK) --resume $(SAVE)
tuned = --model $(1) $(TRAIN_FLAGS)
flags.vanilla = $(call tuned,$(MODEL))
flags.analytic = $(call tuned,$(ENCODER))
flags = $(or $(flags.$(1)),$(flags.vanilla) --memory $(MEMORY) --replay-size $(REPLAY_SIZE))
OFFLINE = --epochs $(EPOCHS) --checkpoints 1

define strategy_rule
$(RUNS)/$(1).%.jsonl: $(RUNS)/streams/%.jsonl
	$$(call train,--strategy $(1) $$(call flags,$(1)) --seed $$(call part,2))
	@rm -rf $$@.*.run
endef
$(foreach s,$(sort vanilla er analytic $(STRATEGIES) $(ANALYSED)),$(eval $(call strategy_rule,$(s))))

define model_rules
$(RUNS)/epochs/$(call slug,$(1)).%.jsonl: $(RUNS)/whole/%.jsonl
	$$(call train,$$(call tuned,$(1)) $$(OFFLINE) --seed $$*)
	@rm -rf $$@.*.run
$(RUNS)/zero-shot/$(call slug,$(1)).jsonl: $(RUNS)/examples.jsonl
	$$(CLONETK) predict $$< --model $(1) $$(PREDICT_FLAGS) $$(SAVE)
endef
$(foreach m,$(sort $(MODELS) $(ZERO_SHOT)),$(eval $(call model_rules,$(m))))

$(RUNS)/dev.jsonl: $(RUNS)/whole/$(SEED).jsonl
	$(call train,$(flags.vanilla) $(OFFLINE) --eval-split dev --seed $(SEED))
	@rm -rf $@.*.run

$(RUNS)/attention.%.jsonl: $(RUNS)/streams/offline.%.jsonl
	$(CLONETK) train $< $(flags.vanilla) $(OFFLINE) --target sentence --seed $* \
		--out $(WORK) --resume > /dev/null
	$(CLONETK) attention $< --model $(WORK) $(SAVE)
	@rm -rf $@.*.run

%.factors: %.jsonl
	$(CLONETK) factors $< $(SAVE)
