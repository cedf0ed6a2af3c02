package io.psnode.launcher;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.commonmark.ext.heading.anchor.IdGenerator;
import org.commonmark.node.AbstractVisitor;
import org.commonmark.node.Code;
import org.commonmark.node.Heading;
import org.commonmark.node.Image;
import org.commonmark.node.Link;
import org.commonmark.node.Text;
import org.commonmark.parser.Parser;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Relative links in the project's Markdown files resolve, and the index lists every page. */
class ManualTest {
  private static final Path ROOT = Path.of("..").toAbsolutePath().normalize();

  @Test
  void everyRelativeLinkAndAnchorResolves() throws IOException {
    List<Path> pages = pagesIn(ROOT);
    List<String> broken = new ArrayList<>();
    for (Path page : pages) {
      brokenLinks(page).forEach(link -> broken.add(ROOT.relativize(page) + ": " + link));
    }

    assertThat(pages).contains(ROOT.resolve("README.md"), ROOT.resolve("docs/README.md"));
    assertThat(broken).isEmpty();
  }

  @Test
  void theIndexListsEveryPage() throws IOException {
    Path index = ROOT.resolve("docs/README.md");
    Set<Path> listed = new HashSet<>(Set.of(index));
    Outline.of(index).relativeLinks.forEach(link -> listed.add(target(index, link)));

    assertThat(pagesIn(index.getParent())).isSubsetOf(listed);
  }

  @Test
  void findsBrokenLinksAndNoOthers(@TempDir Path folder) throws IOException {
    Files.writeString(folder.resolve("other.md"), "# A client's `seeds`\n```\n# comment\n```\n");
    String text =
        """
        # Top
        [a](#top) [b](other.md#a-clients-seeds) [c](https://example.com/x) `[d](code.md)`
        [e](absent.md) ![f](absent.png) [g](#bottom) [h](other.md#comment)
        """;

    assertThat(brokenLinks(Files.writeString(folder.resolve("page.md"), text)))
        .map(URI::toString)
        .containsExactly("absent.md", "absent.png", "#bottom", "other.md#comment");
  }

  private static List<URI> brokenLinks(Path page) throws IOException {
    List<URI> broken = new ArrayList<>();
    for (URI link : Outline.of(page).relativeLinks) {
      Path target = target(page, link);
      boolean namesHeading = link.getFragment() != null && isPage(target);
      if (!Files.exists(target)
          || (namesHeading && !Outline.of(target).anchors.contains(link.getFragment()))) {
        broken.add(link);
      }
    }
    return broken;
  }

  private static Path target(Path page, URI link) {
    return link.getPath().isEmpty() ? page : page.resolveSibling(link.getPath()).normalize();
  }

  private static boolean isPage(Path file) {
    return file.toString().endsWith(".md");
  }

  /** Leaves out build output and hidden folders, which hold other people's files. */
  private static List<Path> pagesIn(Path folder) throws IOException {
    List<Path> pages = new ArrayList<>();
    try (Stream<Path> entries = Files.list(folder)) {
      for (Path entry : entries.sorted().toList()) {
        if (isPage(entry)) {
          pages.add(entry);
        } else if (Files.isDirectory(entry)
            && !entry.getFileName().toString().matches("\\..*|target|build|venv")) {
          pages.addAll(pagesIn(entry));
        }
      }
    }
    return pages;
  }

  /** The relative links of a page, and the anchors that GitHub gives its headings. */
  private static final class Outline extends AbstractVisitor {
    final List<URI> relativeLinks = new ArrayList<>();
    final Set<String> anchors = new HashSet<>();
    private final IdGenerator ids = IdGenerator.builder().build();
    private final StringBuilder headingText = new StringBuilder();

    static Outline of(Path page) throws IOException {
      Outline outline = new Outline();
      Parser.builder().build().parse(Files.readString(page)).accept(outline);
      return outline;
    }

    @Override
    public void visit(Heading heading) {
      headingText.setLength(0);
      visitChildren(heading);
      anchors.add(ids.generateId(headingText.toString()));
    }

    @Override
    public void visit(Text text) {
      headingText.append(text.getLiteral());
    }

    @Override
    public void visit(Code code) {
      headingText.append(code.getLiteral());
    }

    @Override
    public void visit(Link link) {
      add(link.getDestination());
      visitChildren(link);
    }

    @Override
    public void visit(Image image) {
      add(image.getDestination());
    }

    private void add(String destination) {
      URI link = URI.create(destination);
      if (!link.isAbsolute()) {
        relativeLinks.add(link);
      }
    }
  }
}
