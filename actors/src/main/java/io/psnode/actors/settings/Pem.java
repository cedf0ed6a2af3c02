package io.psnode.actors.settings;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.StringReader;
import java.security.GeneralSecurityException;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.cert.X509CertificateHolder;
import org.bouncycastle.cert.jcajce.JcaX509CertificateConverter;
import org.bouncycastle.openssl.PEMKeyPair;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.jcajce.JcaPEMKeyConverter;

/** Certificates and keys from PEM text. One file may hold both. No message quotes the text. */
final class Pem {
  private Pem() {}

  /** {@code source} names the flag and the file. */
  static List<X509Certificate> certificates(String text, String source) {
    List<X509Certificate> all = new ArrayList<>();
    try (PEMParser parser = new PEMParser(new StringReader(text))) {
      for (Object next = parser.readObject(); next != null; next = parser.readObject()) {
        if (next instanceof X509CertificateHolder certificate) {
          all.add(new JcaX509CertificateConverter().getCertificate(certificate));
        }
      }
    } catch (IOException | GeneralSecurityException | RuntimeException e) {
      throw new StartException(source + " holds a damaged PEM certificate", e);
    }
    if (all.isEmpty()) {
      throw new StartException(source + " must hold a PEM certificate (BEGIN CERTIFICATE)");
    }
    return all;
  }

  static PrivateKey key(String text, String source) {
    String wanted =
        " must hold an unencrypted RSA, EC or Ed25519 key in PEM: PKCS #8, PKCS #1 or SEC 1."
            + " `openssl pkey` removes a password";
    try (PEMParser parser = new PEMParser(new StringReader(text))) {
      for (Object next = parser.readObject(); next != null; next = parser.readObject()) {
        Object key = next instanceof PEMKeyPair pair ? pair.getPrivateKeyInfo() : next;
        if (key instanceof PrivateKeyInfo info) {
          return new JcaPEMKeyConverter().getPrivateKey(info);
        }
      }
    } catch (IOException | RuntimeException e) {
      throw new StartException(source + wanted, e);
    }
    throw new StartException(source + wanted);
  }

  /** TLS would take a key of another certificate, and then fail every handshake. */
  static boolean belongTogether(PrivateKey key, X509Certificate certificate) {
    String algorithm =
        switch (key.getAlgorithm()) {
          case "RSA", "RSASSA-PSS" -> "SHA256withRSA";
          case "EC" -> "SHA256withECDSA";
          default -> key.getAlgorithm();
        };
    byte[] message = "ps-node".getBytes(UTF_8);
    try {
      Signature signer = Signature.getInstance(algorithm);
      signer.initSign(key);
      signer.update(message);
      Signature verifier = Signature.getInstance(algorithm);
      verifier.initVerify(certificate.getPublicKey());
      verifier.update(message);
      return verifier.verify(signer.sign());
    } catch (GeneralSecurityException otherKind) {
      return false;
    }
  }
}
