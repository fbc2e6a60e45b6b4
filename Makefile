PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: build
build:
	python setup.py --quiet build_ext --inplace
