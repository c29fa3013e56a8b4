# `docker build -t wqd .` compiles in the first stage. `tools/dev image` compiles on the host and
# puts the result in place of the stage `rootfs`, so it needs neither a daemon nor a registry.

ARG BUILDER=docker.io/library/debian:12-slim

FROM $BUILDER AS build
COPY . /src
RUN /src/tools/dev rootfs /rootfs

FROM scratch AS rootfs
COPY --from=build /rootfs /

FROM scratch
COPY --from=rootfs / /

# The volume's path and the user's number are those of RabbitMQ's image, so that a compose file
# written for it keeps its data.
ENV PATH=/usr/bin WQD_DATA_DIR=/var/lib/rabbitmq/wqd
RUN mkdir -p /tmp $WQD_DATA_DIR && chmod 1777 /tmp /var/lib/rabbitmq && chmod 700 $WQD_DATA_DIR \
    && chown -R 999:999 /var/lib/rabbitmq && ln -s $WQD_DATA_DIR /var/lib/wqd
VOLUME /var/lib/rabbitmq

EXPOSE 5672 15672 15692
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["rabbitmq-diagnostics", "-q", "ping"]
# It starts as root, to take over a mounted folder, and runs wqd as the user 999.
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["wqd"]
