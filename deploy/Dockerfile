# From the root of a checkout: docker build --file deploy/Dockerfile --tag gpuwarden .
# The image holds nothing of NVIDIA's but the Python bindings: the container runtime mounts the host's own libraries.

FROM python:3.13-slim AS base

FROM base AS build
COPY . /source
RUN python -m venv --without-pip /opt/gpuwarden \
    && pip --python /opt/gpuwarden/bin/python install --no-cache-dir '/source[kubernetes]'

FROM base
COPY --from=build /opt/gpuwarden /opt/gpuwarden
# The base image has no bytecode for the standard library, and a read-only container would compile it at every start.
RUN python -m compileall -q -x '/(tests?|site-packages)/' /usr/local/lib/python3.13
COPY deploy/container/gpuwarden-supervised /usr/local/bin/
RUN install -d -o 65534 -g 65534 -m 700 /var/lib/gpuwarden
# `utility` mounts NVML, and `compute` the CUDA driver, for the device properties.
ENV PATH=/opt/gpuwarden/bin:$PATH \
    STATE_DIRECTORY=/var/lib/gpuwarden \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65534:65534
VOLUME /var/lib/gpuwarden
EXPOSE 10400
ENTRYPOINT ["gpuwarden"]
CMD ["serve", "--web.listen-address=:10400"]
