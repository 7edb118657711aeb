// Measures the report in a frame, as a reader would meet it. The report itself runs no script.
function measure(frame) {
  const page = frame.contentDocument, view = frame.contentWindow, width = view.innerWidth;
  const all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const firstAnswer = box(page.querySelector("article.card")).top;
  all("details").forEach(details => details.open = true);

  const longest = all(".numbers table").sort((a, b) => b.rows.length - a.rows.length)[0];
  longest.rows[longest.rows.length - 2].scrollIntoView();
  const header = {table: box(longest).top, cell: box(longest.querySelector("th")).top};

  const photo = page.querySelector(".gallery .picture"), image = photo.querySelector("img");
  const photoWidths = [box(image).width];
  photo.click();
  photoWidths.push(box(image).width);
  const marksFit = Math.abs(box(photo.querySelector("svg")).height - box(image).height) < 1;
  const enlargedFits = box(image).top >= 0 && box(image).bottom <= view.innerHeight && box(image).right <= width;
  photo.click();
  photoWidths.push(box(image).width);

  const ids = all("[id]").map(element => element.id);
  const targets = all("a").map(link => link.getAttribute("href").slice(1));
  const isSplit = cell => {
    const range = page.createRange(), text = cell.firstChild, number = /^-?[\d.]+/.exec(text?.nodeValue ?? "");
    if (!number) return false;
    range.setStart(text, 0);
    range.setEnd(text, number[0].length);
    return range.getClientRects().length > 1;
  };
  return {
    width, firstAnswer, header, photoWidths, marksFit, enlargedFits,
    linksWithoutTarget: targets.filter(target => !ids.includes(target)),
    repeatedIds: ids.filter((id, index) => ids.indexOf(id) < index),
    unlinkedSections: all("section").map(section => section.id).filter(id => !targets.includes(id)),
    brokenImages: all("img").filter(image => !image.naturalWidth).length,
    figureFileWidths: [...new Set(all(".plot img").map(image => image.naturalWidth))],
    tooWide: all("html, body *")
      .filter(element => !element.closest("svg"))
      .filter(element => box(element).right > width + 1 || element.matches("html, .plot") && element.scrollWidth > element.clientWidth + 1)
      .map(element => element.outerHTML.slice(0, 80)),
    splitNumbers: all("td").filter(isSplit).map(cell => cell.textContent),
  };
}
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  document.body.textContent = JSON.stringify(frames.map(measure));
};
