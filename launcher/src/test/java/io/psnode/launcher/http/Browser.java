package io.psnode.launcher.http;

import static org.awaitility.Awaitility.await;

import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.awaitility.core.ThrowingRunnable;
import org.openqa.selenium.WebDriverException;
import org.openqa.selenium.chrome.AddHasCdp;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogEntry;
import org.openqa.selenium.logging.LogType;
import org.openqa.selenium.remote.HttpCommandExecutor;
import org.openqa.selenium.remote.RemoteExecuteMethod;
import org.openqa.selenium.remote.RemoteWebDriver;
import org.openqa.selenium.remote.http.HttpClient;

/** Headless Chromium, which can reach nothing but loopback. */
final class Browser implements AutoCloseable {
  private final ChromeDriverService service;
  private final RemoteWebDriver driver;

  Browser() throws IOException {
    ChromeOptions options =
        new ChromeOptions()
            .setBinary(Program.find("chromium").path().toFile())
            .addArguments(
                "--headless",
                "--window-size=1280,1200",
                "--hide-scrollbars",
                "--disable-gpu",
                "--disable-dev-shm-usage",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-quic",
                "--disable-sync",
                "--no-first-run",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    if (System.getProperty("user.name").equals("root")) {
      options.addArguments("--no-sandbox");
    }
    options.setAcceptInsecureCerts(true);
    options.setCapability(ChromeOptions.LOGGING_PREFS, Map.of(LogType.BROWSER, "WARNING"));
    service =
        new ChromeDriverService.Builder()
            .usingDriverExecutable(Program.find("chromedriver").path().toFile())
            .withTimeout(ServedNodes.PATIENCE)
            .build();
    service.start();
    try {
      driver =
          new RemoteWebDriver(
              new HttpCommandExecutor(
                  HttpClient.Factory.createDefault().createClient(service.getUrl()),
                  new AddHasCdp().getAdditionalCommands(),
                  service.getUrl()),
              options);
    } catch (RuntimeException e) {
      stopDriver();
      throw e;
    }
  }

  void open(String url) {
    driver.get(url);
  }

  void runBeforeEachPage(String script) {
    devTools("Page.addScriptToEvaluateOnNewDocument", Map.of("source", script));
  }

  /** A window cannot be made as narrow as a phone's screen. */
  void setWidth(int pixels) {
    devTools(
        "Emulation.setDeviceMetricsOverride",
        Map.of("width", pixels, "height", 1_200, "deviceScaleFactor", 1, "mobile", false));
  }

  private Map<String, Object> devTools(String command, Map<String, Object> parameters) {
    return new AddHasCdp()
        .getImplementation(driver.getCapabilities(), new RemoteExecuteMethod(driver))
        .executeCdpCommand(command, parameters);
  }

  Object run(String script, Object... arguments) {
    return driver.executeScript(script, arguments);
  }

  /** The text of each match, read in one go, since the page redraws itself. */
  List<String> texts(String selector) {
    Object texts =
        run(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
            selector);
    return ((List<?>) texts).stream().map(String::valueOf).toList();
  }

  void awaitThat(ThrowingRunnable assertion) {
    await().atMost(ServedNodes.PATIENCE).untilAsserted(assertion);
  }

  /** Script errors, failed loads and breaches of the content policy, since the last call. */
  List<String> complaints() {
    return driver.manage().logs().get(LogType.BROWSER).getAll().stream()
        .map(LogEntry::getMessage)
        .toList();
  }

  void screenshot(String name) throws IOException {
    Path folder = Files.createDirectories(Path.of("target", "screenshots"));
    Object png =
        devTools("Page.captureScreenshot", Map.of("captureBeyondViewport", true)).get("data");
    Files.write(folder.resolve(name + ".png"), Base64.getDecoder().decode(png.toString()));
  }

  /** Closing the service would leave its process running. */
  private void stopDriver() {
    try {
      service.stop();
    } catch (WebDriverException slow) {
      System.err.println("chromedriver took over 3 s to stop, and was killed");
    }
  }

  @Override
  public void close() {
    try {
      driver.quit();
    } finally {
      stopDriver();
    }
  }
}
