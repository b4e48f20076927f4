ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python -m venv /opt/podgate
COPY . /src
RUN /opt/podgate/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

FROM ${BASE}
COPY --from=build /opt/podgate /opt/podgate
# Any UID will do, and none has an entry in /etc/passwd, so HOME is given here.
ENV PATH=/opt/podgate/bin:$PATH PYTHONUNBUFFERED=1 HOME=/tmp
USER 65532:65532
EXPOSE 8443 8444
ENTRYPOINT ["podgate"]
CMD ["--help"]
