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
ORDER = $(basename $(firstword $(REPEATS)))
PAPER_COLUMNS = accuracy,phrase_bleu,total_bleu,phrase_rouge,total_rouge
TABLES = table1 table2 table3 table4 table5 table6 table7
FIGURES = figure1 figure2 memory matrix attention-map
.PHONY: clone $(TABLES) $(FIGURES)

clone: $(TABLES) $(FIGURES)

# $(call runs,STRATEGIES,STREAMS): their folders, as STRATEGY.MEMORY.STREAM.ORDER.SEED.runs.
memories = $(if $(filter $(1),$(WITHOUT_MEMORY)),0,$(MEMORY))
streams = $(if $(filter $(1),$(BOUNDARY_ONLY)),$(filter boundary,$(2)),$(2))
runs = $(foreach a,$(1),$(foreach m,$(call memories,$(a)),$(foreach b,$(call streams,$(a),$(2)), \
	$(foreach r,$(REPEATS),$(RUNS)/$(a).$(m).$(b).$(r).runs))))
slug = $(subst :,_,$(subst /,_,$(1)))
unslug = $(foreach m,$(sort $(MODELS) $(ZERO_SHOT)),$(if $(filter $(1),$(call slug,$(m))),$(m)))
part = $(word $(1),$(subst ., ,$*))
# Tables and figures take seconds, and depend on lists such as SEEDS, so they are always redone.
table = $(CLONETK) table $^ $(1) --format $(FORMAT) > $(TABLE).part && mv $(TABLE).part $(TABLE) \
	&& cat $(TABLE)
plot = $(CLONETK) plot $(1) --out $(RUNS)/$@$(2).$(FIGURE)

table1: $(foreach m,$(MODELS),$(foreach s,$(SEEDS),$(RUNS)/$(call slug,$(m)).$(s).epochs)) \
		$(foreach m,$(ZERO_SHOT),$(RUNS)/$(call slug,$(m)).zero-shot.jsonl)
	$(call table,--columns $(PAPER_COLUMNS))

table2: $(call runs,vanilla,$(STREAMS) offline)
	$(call table,$(TABLE_FLAGS))

table3: $(call runs,$(STRATEGIES),$(STREAMS))
	$(call table,$(if $(filter vanilla,$(STRATEGIES)),--baseline vanilla) $(TABLE_FLAGS))

table4: $(patsubst %.runs,%.factors,$(call runs,$(ANALYSED),boundary))
	$(call table)

table5: $(firstword $(call runs,vanilla,offline))
	$(call table,--kind wrong)

table6: $(RUNS)/attention.$(SEED).jsonl
	$(call table,--kind attention)

table7: $(RUNS)/continual.jsonl
	$(call table,--kind sizes)

figure1: $(RUNS)/boundary.$(ORDER).stream $(RUNS)/no-boundary.$(ORDER).stream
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
	@mkdir -p $(@D)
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

$(RUNS)/%.stream: $(RUNS)/continual.jsonl
	$(CLONETK) stream $< --$(call part,1) --seed $(call part,2) $(SAVE)

# Training. A sweep knows what is left to do, so make always asks it.
# Under `make -j`, each job takes one thread, unless OMP_NUM_THREADS says otherwise.
TRAIN = $(if $(filter -j%,$(MAKEFLAGS)),OMP_NUM_THREADS=$${OMP_NUM_THREADS:-1} )$(CLONETK) train
# $(call sweep,STREAM'S FLAGS,TRAIN'S FLAGS)
sweep = $(CLONETK) stream $< $(1) | $(TRAIN) $(2) --timed --results $@
tuned = --model $(1) $(TRAIN_FLAGS)
flags.vanilla = $(call tuned,$(MODEL))
# With the cache, only the first run's time would include the encoding.
flags.analytic = $(call tuned,$(ENCODER)) --no-cache
replay = --memory $(1) $(if $(REPLAY_SIZE),--replay-size $(REPLAY_SIZE))
# $(call flags,STRATEGY,MEMORY)
flags = $(or $(flags.$(1)),$(flags.vanilla) $(if $(filter $(1),$(WITHOUT_MEMORY)),,$(call replay,$(2))))
own_flags = $(patsubst $(1):%,%,$(filter $(1):%,$(STRATEGY_FLAGS)))
OFFLINE = --epochs $(EPOCHS) --checkpoints 1

$(RUNS)/%.runs: $(RUNS)/continual.jsonl always
	$(call sweep,--$(call part,3) --seed $(call part,4),--strategy $(call part,1) \
		$(call flags,$(call part,1),$(call part,2)) $(call own_flags,$(call part,1)) --seed $(call part,5))

own_seed = --seed $(subst .,,$(suffix $*))
$(RUNS)/%.epochs: $(RUNS)/examples.jsonl always
	$(call sweep,--offline $(own_seed),$(call tuned,$(call unslug,$(basename $*))) $(OFFLINE) $(own_seed))

$(RUNS)/%.zero-shot.jsonl: $(RUNS)/examples.jsonl
	$(CLONETK) predict $< --model $(call unslug,$*) $(PREDICT_FLAGS) $(SAVE)

$(RUNS)/dev-scores.jsonl: $(RUNS)/pool.jsonl
	$(TRAIN) $< $(flags.vanilla) $(OFFLINE) --eval-split dev --seed $(SEED) --results $(RUNS)/dev
	$(CLONETK) evaluate --by task $(RUNS)/dev $(SAVE)

$(RUNS)/attention.%.jsonl: $(RUNS)/offline.%.stream
	$(TRAIN) $< $(flags.vanilla) $(OFFLINE) --target sentence --seed $* --results $@.run --out $@.run
	$(CLONETK) attention $< --model $$(ls $@.run/*.jsonl | sed 's/.jsonl$$//') $(SAVE)
	@rm -rf $@.run

%.factors: %.runs
	$(CLONETK) factors $< $(SAVE)
