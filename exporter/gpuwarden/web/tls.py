"""The `tls_server_config` section, and the handshake that it describes."""

import ipaddress
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from gpuwarden.configfile import Setting
from gpuwarden.web.connection import Connection
from gpuwarden.web.page import Refusal

_KEYS = (
    "cert_file",
    "key_file",
    "client_auth_type",
    "client_ca_file",
    "client_allowed_sans",
    "min_version",
    "max_version",
    "cipher_suites",
    "prefer_server_cipher_suites",
)
_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_CLIENT_AUTH = {
    "NoClientCert": ssl.CERT_NONE,
    "VerifyClientCertIfGiven": ssl.CERT_OPTIONAL,
    "RequireAndVerifyClientCert": ssl.CERT_REQUIRED,
}
_CIPHERS = {  # Go's names for TLS 1.2's forward-secret, authenticated ciphers, and OpenSSL's
    f"TLS_ECDHE_{key}_WITH_{go}": f"ECDHE-{key}-{openssl}"
    for key in ("ECDSA", "RSA")
    for go, openssl in (
        ("AES_128_GCM_SHA256", "AES128-GCM-SHA256"),
        ("AES_256_GCM_SHA384", "AES256-GCM-SHA384"),
        ("CHACHA20_POLY1305_SHA256", "CHACHA20-POLY1305"),
    )
}
_HANDSHAKE_RECORD = b"\x16"

Entries = dict[str, Setting]
Locate = Callable[[Setting], str]


class Tls:
    def __init__(self, section: Setting, locate: Locate) -> None:
        """`locate` turns a setting into the path of a readable file."""
        entries = section.section(_KEYS)
        for key in ("cert_file", "key_file"):
            if key not in entries:
                section.fail(f"{key} is missing")
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.options |= ssl.OP_NO_RENEGOTIATION
        self._context.set_alpn_protocols(["http/1.1"])
        _load_certificate(self._context, entries["cert_file"], entries["key_file"], locate)
        _limit_versions(self._context, entries)
        _limit_ciphers(self._context, entries)
        _trust_clients(self._context, entries, locate)
        self.requires_certificate = self._context.verify_mode == ssl.CERT_REQUIRED
        self._allowed_names: set[str] = set()
        if names := entries.get("client_allowed_sans"):
            if not self.requires_certificate:
                names.fail("needs client_auth_type: RequireAndVerifyClientCert")
            self._allowed_names = {_canonical(name.text()) for name in names.items()} or names.fail("lists no name")

    def handshake(self, connection: Connection) -> None:
        if connection.timed_socket().recv(1, socket.MSG_PEEK) != _HANDSHAKE_RECORD:
            raise Refusal(HTTPStatus.BAD_REQUEST, "this port speaks HTTPS")
        secured = self._context.wrap_socket(connection.socket, server_side=True, do_handshake_on_connect=False)
        connection.socket = secured
        connection.timed_socket()
        secured.do_handshake()
        if self._allowed_names and self._allowed_names.isdisjoint(_alternative_names(secured.getpeercert())):
            raise Refusal(HTTPStatus.FORBIDDEN, "the certificate has none of client_allowed_sans")


def _load_certificate(context: ssl.SSLContext, certificate: Setting, key: Setting, locate: Locate) -> None:
    # OpenSSL gives one error for either file, so try the certificate alone first.
    _load_authorities(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate, locate)
    try:
        context.load_cert_chain(
            locate(certificate), locate(key), password=lambda: key.fail("a key with a passphrase cannot be used")
        )
    except ssl.SSLError as error:
        cause = f" ({error.reason.lower().replace('_', ' ')})" if error.reason else ""
        key.fail(f"{key.text()} is not a usable PEM private key for {certificate.text()}{cause}")


def _load_authorities(context: ssl.SSLContext, file: Setting, locate: Locate) -> None:
    try:
        context.load_verify_locations(locate(file))
    except ssl.SSLError:
        file.fail(f"{file.text()} is not a PEM certificate")


def _limit_versions(context: ssl.SSLContext, entries: Entries) -> None:
    lowest, highest = entries.get("min_version"), entries.get("max_version")
    context.minimum_version = _VERSIONS[lowest.choice(_VERSIONS) if lowest else "TLS12"]
    if highest:
        context.maximum_version = _VERSIONS[highest.choice(_VERSIONS)]
        if context.maximum_version < context.minimum_version:
            highest.fail("is lower than min_version")


def _limit_ciphers(context: ssl.SSLContext, entries: Entries) -> None:
    suites, preference = entries.get("cipher_suites"), entries.get("prefer_server_cipher_suites")
    chosen = [suite.choice(_CIPHERS) for suite in suites.items()] if suites else []
    context.set_ciphers(":".join(_CIPHERS[name] for name in chosen or _CIPHERS))
    if preference and not preference.flag():
        context.options &= ~ssl.OP_CIPHER_SERVER_PREFERENCE


def _trust_clients(context: ssl.SSLContext, entries: Entries, locate: Locate) -> None:
    kind, authorities = entries.get("client_auth_type"), entries.get("client_ca_file")
    context.verify_mode = _CLIENT_AUTH[kind.choice(_CLIENT_AUTH)] if kind else ssl.CERT_NONE
    if kind and context.verify_mode != ssl.CERT_NONE:
        _load_authorities(context, authorities or kind.fail("needs client_ca_file"), locate)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate can be the authority
    elif authorities:
        authorities.fail("has no effect without client_auth_type: RequireAndVerifyClientCert")


def _alternative_names(certificate: Any) -> list[str]:
    names = certificate.get("subjectAltName", ())
    return [_canonical(name) for kind, name in names if kind in ("DNS", "IP Address", "email", "URI")]


def _canonical(name: str) -> str:
    """OpenSSL spells out the zeros of an IPv6 address, and people do not."""
    with suppress(ValueError):
        return str(ipaddress.ip_address(name))
    return name
