# The job on real Spark. Its environment is large, so it is kept outside the checkout, for every clone to use.
SPARK_ENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/proctally/pyspark-4.1
export SPARK_ENV

.PHONY: test-spark
test-spark: all
	@tests/spark/install "$(SPARK_ENV)"
	PROCTALLY_TEST_BUILD=$(BUILD) $(PYTHON) -m pytest -q -s $(addprefix tests/spark/check_,job.py advice.py skew.py) \
		tests/spark/check_preset.py

# What stands in for Hadoop in `make test`. It has a folder of its own, so that each class loader gets a copy.
HADOOP_STAND_IN := $(BUILD)/workloads/hadoop/org/apache/hadoop/fs/FileSystem.class
TEST_NEEDS += $(HADOOP_STAND_IN)
BENCH_NEEDS += $(HADOOP_STAND_IN)

$(HADOOP_STAND_IN): tests/workloads/hadoop/FileSystem.java
	$(call show,JAVAC,$<)
	javac -Xlint:all -Werror --release 11 -d $(BUILD)/workloads/hadoop $<
