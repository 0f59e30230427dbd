FROM python:3.11-slim

COPY . /tmp/source
RUN pip install --no-cache-dir /tmp/source \
    && rm -r /tmp/source \
    && useradd --create-home --uid 1000 votebound

USER votebound
WORKDIR /home/votebound
ENTRYPOINT ["votebound"]
CMD ["--help"]
