# Both must be of one Debian release, or the binary's C library may be missing.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-trixie
ARG RUNTIME_IMAGE=docker.io/library/debian:trixie-slim

FROM ${BUILD_IMAGE} AS build
# A release uses `dist`. `dev` is only for testing this file: it builds sooner, and the program is slow.
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN cargo build --locked --profile "$PROFILE" \
 && if [ "$PROFILE" = dev ]; then folder=debug; else folder=$PROFILE; fi \
 && install -s "target/$folder/imagebump" /imagebump

FROM ${RUNTIME_IMAGE}
# libnss-unknown gives any uid a name, without which OpenSSH does not start. tini reaps what a
# killed git leaves behind. Git depends on Perl's libraries, but no command that the bot runs does.
RUN printf 'path-exclude=%s\n' '/usr/share/perl/*' '/usr/lib/*/perl/*' '/usr/lib/*/libperl.so*' \
      '/usr/share/doc/*' '/usr/share/man/*' '/usr/share/locale/*' >/etc/dpkg/dpkg.cfg.d/imagebump \
 && echo 'path-include=/usr/share/doc/*/copyright' >>/etc/dpkg/dpkg.cfg.d/imagebump \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
      ca-certificates git gpg gpg-agent libnss-unknown openssh-client tini \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt /var/cache/debconf/*-old /etc/dpkg/dpkg.cfg.d/imagebump \
 && find / -xdev -type f -perm /6000 -exec chmod a-s {} + \
 && echo 'imagebump:x:65532:65532::/home/imagebump:/usr/sbin/nologin' >>/etc/passwd \
 && echo 'imagebump:x:65532:' >>/etc/group \
 && install -d /home/imagebump
COPY --from=build /imagebump /usr/local/bin/imagebump
COPY LICENSE /usr/share/doc/imagebump/copyright

# Only /tmp is written to. As a volume it stays writable under a read-only root.
ENV HOME=/home/imagebump XDG_CACHE_HOME=/tmp
VOLUME /tmp
WORKDIR /home/imagebump
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/bin/tini", "-s", "--", "/usr/local/bin/imagebump"]
CMD ["--help"]
