# docker build --build-arg VERSION=0.1.0 -t lag-exporter:0.1.0 .
FROM docker.io/library/golang:1.26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends musl-tools
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN deploy/build-static "$VERSION" /out

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title=lag-exporter \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
# Go and librdkafka both look here.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
EXPOSE 10308
ENTRYPOINT ["/lag-exporter"]
