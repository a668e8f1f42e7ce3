// Every visible text on the page with its WCAG 2 contrast ratio, as [text, ratio].
() => {
  const channels = (colour) => {
    const [red, green, blue, alpha = 1] = colour.match(/[\d.]+/g).map(Number);
    return { rgb: [red, green, blue], alpha };
  };
  const background = (element) => {
    const own = element.matches("text") && element.parentNode.querySelector(":scope > rect");
    const { rgb, alpha } = channels(own ? getComputedStyle(own).fill : getComputedStyle(element).backgroundColor);
    if (alpha === 1) return rgb;
    return background(element.parentElement).map((below, i) => alpha * rgb[i] + (1 - alpha) * below);
  };
  const luminance = (rgb) => {
    const [red, green, blue] = rgb.map((value) =>
      value / 255 <= 0.04045 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const found = [];
  const walker = document.createTreeWalker(document.getElementById("app"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { data, parentElement: element } = walker.currentNode;
    if (!element.checkVisibility() || element.closest(".spoken")) continue;
    const style = getComputedStyle(element);
    const ink = channels(element.matches("text") ? style.fill : style.color).rgb;
    const [dark, light] = [luminance(ink), luminance(background(element))].sort((a, b) => a - b);
    found.push([data, (light + 0.05) / (dark + 0.05)]);
  }
  return found;
}
