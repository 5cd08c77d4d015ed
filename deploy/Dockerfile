# Build from the repository's root: docker build -f deploy/Dockerfile -t gaptcha .

FROM rust:1.100-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
WORKDIR /source
COPY . .
RUN deploy/install /staging

FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 gaptcha && install -d -o gaptcha -m 700 /data
COPY --from=build /staging /usr/local
ENV GAPTCHA_MODELS=/usr/local/share/gaptcha/models GAPTCHA_DATA=/data GAPTCHA_LISTEN=0.0.0.0:8080
USER 10001
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["gaptcha"]
CMD ["serve"]
