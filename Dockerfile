ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/podgate
COPY . /src
RUN /opt/podgate/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM ${BASE}
# The user gets a name because kopf looks it up.
RUN echo 'podgate:x:65532:65532::/tmp:/usr/sbin/nologin' >> /etc/passwd
COPY --from=build /opt/podgate /opt/podgate
ENV PATH=/opt/podgate/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8443 8444
ENTRYPOINT ["podgate"]
CMD ["--help"]
