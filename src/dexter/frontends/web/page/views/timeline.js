export const title = "Timeline";
export async function show() {}
