# The README's picture of the page, from a real job.
.PHONY: picture
picture: all
	PROCTALLY_TEST_BUILD=$(BUILD) PYTHONPATH=tests/helpers $(PYTHON) tests/picture/take.py docs/images/job.png
