# The full image has make, a C compiler and Python's shared library.
FROM python:3.11-bookworm

WORKDIR /learnsynth
COPY . .
RUN make setup

ENV PATH="/learnsynth/.venv/bin:$PATH"
WORKDIR /data
ENTRYPOINT ["learnsynth"]
