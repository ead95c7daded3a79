# "make image" builds this with the checkout's version.
FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN GOARCH=$TARGETARCH make build VERSION=$VERSION

# This base has CA certificates and no shell. The binary brings its own time zones.
FROM gcr.io/distroless/static-debian13:nonroot
ARG VERSION
LABEL org.opencontainers.image.title=chute \
      org.opencontainers.image.source=https://github.com/chute-ingest/chute \
      org.opencontainers.image.version=$VERSION
COPY --from=build /src/bin/chute /usr/bin/chute
# By number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/bin/chute"]
CMD ["run", "--config", "/etc/chute/chute.yaml"]
