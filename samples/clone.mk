# The tables and figures of CLoNE.
#
#   table1    offline training of MODELS for EPOCHS, and ZERO_SHOT, on all of DATA
#   table2    vanilla on STREAMS, beside one offline pass
#   table3    STRATEGIES on STREAMS, each tested against vanilla
#   table4    what explains a task's accuracy, for ANALYSED on the boundary stream
#   table5    wrong generations
#   table6    attention, from a run that writes whole sentences
#   table7    the sizes of the continual data set
#   figure1   the two streams
#   figure2   learning curves of early and late tasks, for ANALYSED
#   memory    accuracy against the size of the memory, for each stream
#   matrix, attention-map
#
# Every run is made for each of ORDERS and each of SEEDS, and one with replay for each of MEMORY.
# Without ORDERS, each seed has an order of its own. `make -j` is safe.
#
# The continual data set is all of DATA, unless SELECT holds flags for `clonetk select`.
# SELECT=paper trains MODEL offline on the idioms that the flags in POOL select, and keeps those
# that score above 0.8 on dev. KEEP holds more flags for that choice, such as --best 10.

SELECT ?=
POOL ?=
KEEP ?=
ORDERS ?=
STREAMS ?= boundary no-boundary
STRATEGIES ?= vanilla er er-mir agem der++ analytic
# Strategies that take no --memory, and those that cannot learn a no-boundary stream.
WITHOUT_MEMORY ?= vanilla ewc lwf o-lora analytic
BOUNDARY_ONLY ?= lwf o-lora
ANALYSED ?= vanilla er analytic
MODELS ?= $(MODEL) facebook/bart-base
ENCODER ?= FacebookAI/roberta-base
ZERO_SHOT ?= HuggingFaceTB/SmolLM2-135M-Instruct
# The paper's memory is 10 for VNC-CL, and 50 for MAGPIE-CL.
MEMORY ?= 10
# Fewer than the least memory, so that MIR has a choice. If it is empty, train's default holds.
REPLAY_SIZE ?= 4
EPOCHS ?= 3
# More flags for mask, for train, for the zero-shot model (--api URL), and for Tables 2 and 3.
MASK_FLAGS ?=
TRAIN_FLAGS ?=
PREDICT_FLAGS ?=
TABLE_FLAGS ?=
# Flags for one strategy's runs in Tables 2 to 5, which win over TRAIN_FLAGS: "ewc:--ewc-lambda=1e4".
STRATEGY_FLAGS ?=
KNOWN = $(sort er er-mir agem der++ $(WITHOUT_MEMORY) $(STRATEGIES) $(ANALYSED))
$(foreach word,$(filter-out $(addsuffix :--%,$(KNOWN)),$(STRATEGY_FLAGS)), \
	$(error STRATEGY_FLAGS holds "$(word)". Write STRATEGY:--FLAG=VALUE, for one of $(KNOWN)))
# markdown, latex or csv; and png, svg or pdf.
FORMAT ?= markdown
FIGURE ?= png

SEED = $(firstword $(SEEDS))
# The first seed decides which idioms the paper's rule keeps.
CHOICE = $(SELECT) $(POOL) $(KEEP) $(if $(filter paper,$(SELECT)),$(SEED))
RUNS := $(call folder,clone,$(DATA) $(MASK_FLAGS) $(CHOICE) $(MODEL) $(ENCODER) $(REPLAY_SIZE) \
	$(EPOCHS) $(TRAIN_FLAGS) $(PREDICT_FLAGS)$(STRATEGY_FLAGS))
TABLE = $(RUNS)/$@.$(subst markdown,md,$(subst latex,tex,$(FORMAT)))
# A repeat is ORDER.SEED.
REPEATS = $(foreach s,$(SEEDS),$(foreach o,$(or $(ORDERS),$(s)),$(o).$(s)))
FIRST = $(firstword $(REPEATS))
ORDER = $(basename $(FIRST))
PAPER_COLUMNS = accuracy,phrase_bleu,total_bleu,phrase_rouge,total_rouge
TABLES = table1 table2 table3 table4 table5 table6 table7
FIGURES = figure1 figure2 memory matrix attention-map
.PHONY: clone $(TABLES) $(FIGURES)

clone: $(TABLES) $(FIGURES)

# $(call runs,STRATEGIES,STREAMS): their predictions, as STRATEGY.MEMORY.STREAM.ORDER.SEED.jsonl.
memories = $(if $(filter $(1),$(WITHOUT_MEMORY)),0,$(MEMORY))
streams = $(if $(filter $(1),$(BOUNDARY_ONLY)),$(filter boundary,$(2)),$(2))
runs = $(foreach a,$(1),$(foreach m,$(call memories,$(a)),$(foreach b,$(call streams,$(a),$(2)), \
	$(foreach r,$(REPEATS),$(RUNS)/$(a).$(m).$(b).$(r).jsonl))))
slug = $(subst :,_,$(subst /,_,$(1)))
part = $(word $(1),$(subst ., ,$*))
# Tables and figures take seconds, and depend on lists such as SEEDS, so they are always redone.
table = $(CLONETK) table $^ $(1) --format $(FORMAT) > $(TABLE).part && mv $(TABLE).part $(TABLE) \
	&& cat $(TABLE)
plot = $(CLONETK) plot $(1) --out $(RUNS)/$@$(2).$(FIGURE)

table1: $(foreach m,$(MODELS),$(foreach s,$(SEEDS),$(RUNS)/epochs/$(call slug,$(m)).$(s).jsonl)) \
		$(foreach m,$(ZERO_SHOT),$(RUNS)/zero-shot/$(call slug,$(m)).jsonl)
	$(call table,--columns $(PAPER_COLUMNS))

table2: $(call runs,vanilla,$(STREAMS) offline)
	$(call table,$(TABLE_FLAGS))

table3: $(call runs,$(STRATEGIES),$(STREAMS))
	$(call table,$(if $(filter vanilla,$(STRATEGIES)),--baseline vanilla) $(TABLE_FLAGS))

table4: $(patsubst %.jsonl,%.factors,$(call runs,$(ANALYSED),boundary))
	$(call table)

table5: $(firstword $(call runs,vanilla,offline))
	$(call table,--kind wrong)

table6: $(RUNS)/attention.$(SEED).jsonl
	$(call table,--kind attention)

table7: $(RUNS)/continual.jsonl
	$(call table,--kind sizes)

figure1: $(RUNS)/streams/boundary.$(ORDER).jsonl $(RUNS)/streams/no-boundary.$(ORDER).jsonl
	$(call plot,$^ --kind stream)

figure2: $(call runs,$(ANALYSED),boundary)
	$(call plot,$^ --kind curves)

memory: $(call runs,$(STRATEGIES),$(STREAMS))
	$(call plot,$^ --kind memory)

matrix: $(foreach strategy,$(ANALYSED),$(firstword $(call runs,$(strategy),boundary)))
	$(call plot,$^ --kind matrix)

attention-map: $(RUNS)/attention.$(SEED).jsonl
	$(call plot,$^ --kind attention)

# Data and streams.

$(RUNS)/examples.jsonl: $(DATA) | $(READY)
	@mkdir -p $(addprefix $(RUNS)/,streams whole epochs zero-shot)
	$(CLONETK) mask $(DATA) $(MASK_FLAGS) $(SAVE)

ifeq ($(SELECT),paper)
$(RUNS)/continual.jsonl: $(RUNS)/examples.jsonl $(RUNS)/dev-scores.jsonl
	$(CLONETK) select $< --scores $(RUNS)/dev-scores.jsonl $(KEEP) $(SAVE)
else
$(RUNS)/continual.jsonl: $(RUNS)/examples.jsonl
	$(if $(SELECT),$(CLONETK) select $(SELECT),cat) $< $(SAVE)
endif

$(RUNS)/pool.jsonl: $(RUNS)/examples.jsonl
	$(if $(POOL),$(CLONETK) select $(POOL),cat) $< | $(CLONETK) stream --offline --seed $(SEED) $(SAVE)

$(RUNS)/dev-scores.jsonl: $(RUNS)/dev.jsonl
	$(CLONETK) evaluate --by task $< $(SAVE)

$(RUNS)/streams/%.jsonl: $(RUNS)/continual.jsonl
	$(CLONETK) stream $< --$(call part,1) --seed $(call part,2) $(SAVE)

$(RUNS)/whole/%.jsonl: $(RUNS)/examples.jsonl
	$(CLONETK) stream $< --offline --seed $* $(SAVE)

# Training. A run's folder lets an interrupted make go on; it is named for the stream's content,
# so that edited data starts afresh, and is removed once the predictions are whole.

WORK = $@.$$(cksum < $< | cut -d ' ' -f 1).run
# Under `make -j`, each job takes one thread, unless OMP_NUM_THREADS says otherwise.
TRAIN = $(if $(filter -j%,$(MAKEFLAGS)),OMP_NUM_THREADS=$${OMP_NUM_THREADS:-1} )$(CLONETK) train
train = $(TRAIN) $< $(1) --timed --out $(WORK) --resume $(SAVE)
tuned = --model $(1) $(TRAIN_FLAGS)
flags.vanilla = $(call tuned,$(MODEL))
# With the cache, only the first run's time would include the encoding.
flags.analytic = $(call tuned,$(ENCODER)) --no-cache
replay = --memory $(1) $(if $(REPLAY_SIZE),--replay-size $(REPLAY_SIZE))
# $(call flags,STRATEGY,MEMORY)
flags = $(or $(flags.$(1)),$(flags.vanilla) $(if $(filter $(1),$(WITHOUT_MEMORY)),,$(call replay,$(2))))
own_flags = $(patsubst $(1):%,%,$(filter $(1):%,$(STRATEGY_FLAGS)))
OFFLINE = --epochs $(EPOCHS) --checkpoints 1

# $(call strategy_rule,STRATEGY,MEMORY,SEED); the stem is STREAM.ORDER.
define strategy_rule
$(RUNS)/$(1).$(2).%.$(3).jsonl: $(RUNS)/streams/%.jsonl
	$$(call train,--strategy $(1) $$(call flags,$(1),$(2)) $$(call own_flags,$(1)) --seed $(3))
	@rm -rf $$@.*.run
endef
$(foreach a,$(sort vanilla $(STRATEGIES) $(ANALYSED)),$(foreach m,$(call memories,$(a)), \
	$(foreach s,$(SEEDS),$(eval $(call strategy_rule,$(a),$(m),$(s))))))

define model_rules
$(RUNS)/epochs/$(call slug,$(1)).%.jsonl: $(RUNS)/whole/%.jsonl
	$$(call train,$$(call tuned,$(1)) $$(OFFLINE) --seed $$*)
	@rm -rf $$@.*.run
$(RUNS)/zero-shot/$(call slug,$(1)).jsonl: $(RUNS)/examples.jsonl
	$$(CLONETK) predict $$< --model $(1) $$(PREDICT_FLAGS) $$(SAVE)
endef
$(foreach m,$(sort $(MODELS) $(ZERO_SHOT)),$(eval $(call model_rules,$(m))))

$(RUNS)/dev.jsonl: $(RUNS)/pool.jsonl
	$(call train,$(flags.vanilla) $(OFFLINE) --eval-split dev --seed $(SEED))
	@rm -rf $@.*.run

$(RUNS)/attention.%.jsonl: $(RUNS)/streams/offline.%.jsonl
	$(TRAIN) $< $(flags.vanilla) $(OFFLINE) --target sentence --seed $* \
		--out $(WORK) --resume > /dev/null
	$(CLONETK) attention $< --model $(WORK) $(SAVE)
	@rm -rf $@.*.run

%.factors: %.jsonl
	$(CLONETK) factors $< $(SAVE)
