FROM python:3.13-slim AS build
RUN python -m venv /opt/offbeat
COPY . /source
RUN /opt/offbeat/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.13-slim
# psql applies what `offbeat roles` prints.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/offbeat offbeat
COPY --from=build /opt/offbeat /opt/offbeat

# numba fails at import unless it has a folder to write to. Listening on 0.0.0.0 needs OFFBEAT_TOKEN.
ENV PATH=/opt/offbeat/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/lib/offbeat/numba \
    OFFBEAT_DATA_DIR=/var/lib/offbeat \
    OFFBEAT_HOST=0.0.0.0
USER 10001
WORKDIR /var/lib/offbeat
EXPOSE 8470

# The first start compiles the kernel. No proxy handler: a proxy cannot reach this container's loopback.
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8470/healthz')"]
ENTRYPOINT ["offbeat"]
CMD ["up"]
