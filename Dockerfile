FROM rust:1.95 AS build
WORKDIR /source
COPY . .
RUN scripts/static-binary /partywall && scripts/public-cas /ca-certificates.crt

FROM scratch
LABEL org.opencontainers.image.title=partywall org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /partywall /partywall
COPY --from=build /ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
USER 65532:65532
ENTRYPOINT ["/partywall"]
